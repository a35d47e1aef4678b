#include "sm/election/sm_info.h"

#include <endian.h>

#include "sm/replication/replication.h"
#include "sm/state/keyring.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/sender.h"

struct sm_info {
	const struct core *core;
	struct election *election;
	struct log_limit wrong_keys;
	usec_t asked_at;
};

struct sm_info *sm_info_create(const struct core *core, struct election *election)
{
	struct sm_info *sm_info = xmalloc(sizeof(*sm_info));

	*sm_info = (struct sm_info){ .core = core, .election = election };
	return sm_info;
}

void sm_info_destroy(struct sm_info *sm_info)
{
	free(sm_info);
}

static uint64_t own_guid(const struct sm_info *sm_info)
{
	uint8_t info[SMP_DATA_SIZE];

	election_own_info(sm_info->election, info);
	return wire_get64(info, IB_SMINFO_GUID_F);
}

static uint32_t sender_of(const struct core *core, const struct mad_packet *packet)
{
	const struct umad_smp *smp = (const void *)packet->mad;

	if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return directed_sender(core->directed, smp);
	return assigned_port_by_lid(core->assigned, packet->address.lid);
}

static bool obey(struct sm_info *sm_info, const struct umad_smp *smp)
{
	const struct core *core = sm_info->core;
	enum sm_command command = be32toh(smp->attr_mod);
	enum sm_state sender = command == SM_COMMAND_ACKNOWLEDGE ? SM_STANDBY : SM_MASTER;

	if (!keyring_trusts(core->config, smp->data)) {
		journal_limited(core->journal, &sm_info->wrong_keys, LOG_WARNING,
				"ignored a command from the subnet manager 0x%016" PRIx64
				", which lacks our keys",
				wire_get64(smp->data, IB_SMINFO_GUID_F));
		return false;
	}
	return wire_get(smp->data, IB_SMINFO_STATE_F) == sender &&
	       election_obey(sm_info->election, command, smp->data);
}

/* Returns the status of the reply. */
static uint16_t serve(struct sm_info *sm_info, const struct mad_packet *packet)
{
	const struct umad_smp *smp = (const void *)packet->mad;

	if (smp->class_version != 1)
		return UMAD_STATUS_BAD_VERSION;
	if (be16toh(smp->attr_id) != UMAD_SM_ATTR_SM_INFO)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (smp->method == UMAD_METHOD_SET && own_port(sm_info->core) == NONE)
		return UMAD_STATUS_BUSY;
	if (smp->method == UMAD_METHOD_SET)
		return obey(sm_info, smp) ? UMAD_STATUS_SUCCESS : UMAD_STATUS_INVALID_ATTR_VALUE;
	sm_info->asked_at = core_stamp(sm_info->core);
	election_hint(sm_info->election, sender_of(sm_info->core, packet));
	return UMAD_STATUS_SUCCESS;
}

void sm_info_receive(struct sm_info *sm_info, const struct mad_packet *packet)
{
	const struct core *core = sm_info->core;
	struct umad_smp smp;

	memcpy(&smp, packet->mad, sizeof(smp));

	bool admitted = mkeys_admit(core->mkeys, own_guid(sm_info), be64toh(smp.mkey));

	if (smp.method == UMAD_METHOD_SET && !admitted)
		return;
	if (admitted && be16toh(smp.attr_id) == UMAD_SM_ATTR_SM_INFO)
		replication_note_sm_info(core->replication, smp.data);

	uint16_t status = serve(sm_info, packet);

	election_own_info(sm_info->election, smp.data);
	/* OpenSM sends no SM_Key when it asks, and ignores a manager that answers with none. */
	if (admitted && status == UMAD_STATUS_SUCCESS)
		keyring_sign(core->config, core->state, smp.data);
	if (smp.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		status |= UMAD_SMP_DIRECTION;
	smp.method = UMAD_METHOD_GET_RESP;
	smp.status = htobe16(status);
	sender_answer(core->sender, &packet->address, &smp);
}

usec_t sm_info_asked_at(const struct sm_info *sm_info)
{
	return sm_info->asked_at;
}
