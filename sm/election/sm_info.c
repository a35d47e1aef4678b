#include "sm/election/sm_info.h"

#include <endian.h>

#include "sm/manager.h"

void sm_own_info(const struct sm *sm, uint8_t *info)
{
	const struct manager *m = manager_of(sm);
	const struct mad_counters *counters = mad_engine_counters(m->sm.engine);

	memset(info, 0, SMP_DATA_SIZE);
	wire_set64(info, IB_SMINFO_GUID_F, m->mastership.guid);
	wire_set(info, IB_SMINFO_ACT_F, counters->gets + counters->sets + m->mastership.ticks);
	wire_set(info, IB_SMINFO_PRIO_F, m->sm.config->priority);
	wire_set(info, IB_SMINFO_STATE_F, m->sm.state);
}

void sm_info_encode(struct manager *m, uint8_t *info)
{
	sm_own_info(&m->sm, info);
	wire_set64(info, IB_SMINFO_KEY_F, m->sm.config->sm_key);
}

static uint32_t sender_of(struct manager *m, const struct mad_packet *packet)
{
	const struct umad_smp *smp = (const void *)packet->mad;

	if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return reach_sender(m, smp);
	return subnet_port_by_lid(&m->sm.subnet, packet->address.lid);
}

/* Returns the status of the reply. */
static uint16_t obey(struct manager *m, const struct umad_smp *smp)
{
	enum sm_command command = be32toh(smp->attr_mod);
	enum sm_state sender = command == SM_COMMAND_ACKNOWLEDGE ? SM_STANDBY : SM_MASTER;

	if (wire_get64(smp->data, IB_SMINFO_KEY_F) != m->sm.config->sm_key) {
		sm_log_limited(&m->sm, &m->mastership.refusals, LOG_WARNING,
			       "ignored a command from the subnet manager 0x%016" PRIx64
			       ", which has another sm_key",
			       wire_get64(smp->data, IB_SMINFO_GUID_F));
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	}
	if (wire_get(smp->data, IB_SMINFO_STATE_F) != sender ||
	    !mastership_command(m, command, smp->data))
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	return UMAD_STATUS_SUCCESS;
}

void sm_info_receive(struct manager *m, const struct mad_packet *packet)
{
	struct umad_smp smp;
	uint16_t status = UMAD_STATUS_SUCCESS;

	memcpy(&smp, packet->mad, sizeof(smp));

	bool admitted = mkey_admits(m, be64toh(smp.mkey)), is_set = smp.method == UMAD_METHOD_SET;

	if (is_set && !admitted)
		return;
	if (smp.class_version != 1)
		status = UMAD_STATUS_BAD_VERSION;
	else if (be16toh(smp.attr_id) != UMAD_SM_ATTR_SM_INFO)
		status = UMAD_STATUS_ATTR_NOT_SUPPORTED;
	else if (!m->mastership.guid)
		status = UMAD_STATUS_BUSY;
	else if (is_set)
		status = obey(m, &smp);
	else
		peers_hint(m, sender_of(m, packet));

	/* OpenSM sends no SM_Key when it asks, and ignores a manager that answers with none. */
	sm_info_encode(m, smp.data);
	if (!admitted || status)
		wire_set64(smp.data, IB_SMINFO_KEY_F, 0);
	if (smp.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		status |= UMAD_SMP_DIRECTION;
	smp.method = UMAD_METHOD_GET_RESP;
	smp.status = htobe16(status);

	struct mad_packet reply = { .address = packet->address,
				    .mad = (const uint8_t *)&smp,
				    .length = sizeof(smp) };

	m->sm.transport->send(m->sm.transport, &reply, 0, 0);
}
