/* What the parts of the simulated hardware need of each other. Nothing outside lab/ includes it. */
#pragma once

#include "lab/device/lab.h"
#include "lab/device/layout.h"

/* lab.c: the clock and the record */

/* Starts an allocation of its own, which 'happen' frees or schedules again. */
struct lab_event {
	struct timer timer;
	struct lab *lab;
	void (*happen)(struct lab_event *event);
	uint32_t subject; /* a node or a port */
};

void lab_schedule(struct lab *lab, struct lab_event *event, usec_t delay,
		  void (*happen)(struct lab_event *event));
struct lab_event *lab_event_create(uint32_t subject, size_t size);

/* False if the watcher has excused it. */
PRINTF_LIKE(3, 4)
bool lab_violation(struct lab *lab, struct lab_violation violation, const char *format, ...);

/* Puts a node's agents and ports as they are at power-on, apart from the links. */
void lab_reset_node(struct lab *lab, uint32_t node);

static inline struct lab_node *node_at(const struct lab *lab, uint32_t port)
{
	return &lab->nodes[lab->fabric.ports.at[port].node];
}

static inline struct lab_switch *switch_at(const struct lab *lab, uint32_t port)
{
	return &lab->switches[fabric_node_of(&lab->fabric, port)->switch_index];
}

/* The settings of the end port that holds this port's LID and M_Key. */
static inline struct lab_settings *end_settings(const struct lab *lab, uint32_t port)
{
	return &lab->ports[fabric_end_port(&lab->fabric, port)].set;
}

static inline unsigned port_number(const struct lab *lab, uint32_t port)
{
	return lab->fabric.ports.at[port].number;
}

static inline uint32_t port_peer(const struct lab *lab, uint32_t port)
{
	return lab->fabric.ports.at[port].peer;
}

/* Another port of the same node, or NONE if it has none with that number. */
static inline uint32_t port_sibling(const struct lab *lab, uint32_t port, uint32_t number)
{
	const struct node *node = fabric_node_of(&lab->fabric, port);

	return number <= node->port_count ? node->first_port + number : NONE;
}

/* The same for a number in a request, where 0 on an adapter means the port of arrival. */
static inline uint32_t port_selected(const struct lab *lab, uint32_t port, uint32_t number)
{
	return number || fabric_on_switch(&lab->fabric, port) ? port_sibling(lab, port, number)
							      : port;
}

static inline bool port_is_base_port0(const struct lab *lab, uint32_t port)
{
	return !port_number(lab, port) && !fabric_node_of(&lab->fabric, port)->enhanced_port0;
}

/* As on mlx5, an adapter's port shows the permissive LID until it is given one. */
static inline uint16_t port_shown_lid(const struct lab *lab, uint32_t port)
{
	uint16_t lid = lab->ports[port].set.lid;

	return lid || fabric_on_switch(&lab->fabric, port) ? lid : PERMISSIVE_LID;
}

/* flaws.c */

/* The flaw that a request arriving at this port runs into, or NULL. */
const struct lab_flaw *lab_flaw_met(struct lab *lab, uint32_t port, const uint8_t *mad);

/* faults.c: links */

void lab_link_bounce(struct lab *lab, uint32_t port);

/* agent.c, port_info.c, tables.c, forwarding.c: the subnet management agent */

/* A Get or a Set. Its handler leaves the attribute's present value in 'reply', which is zeroed. */
struct smp {
	struct lab *lab;
	uint32_t port; /* of arrival */
	uint32_t modifier;
	const char *name;
	const uint8_t *set; /* NULL in a Get */
	uint8_t *reply;
	bool hide_key;
	uint16_t status;
};

/* Answers "bad value". For a Set it records a violation as well. */
PRINTF_LIKE(3, 4) void sma_refuse(struct smp *smp, uint32_t port, const char *format, ...);

void sma_port_info(struct smp *smp);
void sma_vendor_port_info(struct smp *smp);
void sma_guid_info(struct smp *smp);
void sma_pkey_table(struct smp *smp);
void sma_sl2vl_table(struct smp *smp);
void sma_vlarb_table(struct smp *smp);
void sma_switch_info(struct smp *smp);
void sma_lft(struct smp *smp);
void sma_mft(struct smp *smp);

enum {
	GUID_CAPACITY = 32
};

uint32_t lab_port_capabilities(const struct lab *lab, uint32_t port);
uint16_t lab_port_capabilities2(const struct lab *lab, uint32_t port);
uint8_t lab_port_mtu(const struct lab *lab, uint32_t port);
uint8_t lab_port_vls(const struct lab *lab, uint32_t port); /* a wire code */
unsigned lab_port_pkey_capacity(const struct lab *lab, uint32_t port);

/* Whether SL2VL gives this SL a working VL on 'port', coming from the port with number 'in'. */
bool lab_port_carries(const struct lab *lab, uint32_t port, unsigned in, unsigned sl);

void lab_forwarding_create(struct lab *lab);
void lab_forwarding_destroy(struct lab *lab);
void lab_forwarding_reset(struct lab *lab, uint32_t node);

/* Call it when a port of a switch has become Active, or has stopped being so. */
void lab_forwarding_port_changed(struct lab *lab, uint32_t port);

/* Finishes any search for loops that was put off. */
void lab_forwarding_settle(struct lab *lab);

/* One block of every switch's table, switch after switch. */
const uint8_t *lab_lft_blocks(struct lab *lab, unsigned block);

/* The first multicast LID, from this one on, that a switch has any port for; or 0. */
unsigned lab_next_multicast_route(const struct lab *lab, uint32_t node, unsigned mlid);

/* credit.c */

void lab_credit_create(struct lab *lab);
void lab_credit_destroy(struct lab *lab);

/* Call it before anything that may end a turn. */
void lab_credit_prepare(struct lab *lab);
void lab_credit_note_link_down(struct lab *lab, uint32_t port);

/* And these after: for a bit of each entry that has changed, or for a link or a top. */
void lab_credit_note_routes(struct lab *lab, uint32_t node, uint16_t first_lid, uint64_t changed);
void lab_credit_note_groups(struct lab *lab, uint32_t node, uint16_t first_mlid, uint32_t changed);
void lab_credit_note_switch(struct lab *lab, const struct lab_switch *sw);

/* A table has changed behind the manager's back, so a loop is not its fault. */
void lab_credit_excuse(struct lab *lab);

/* Finishes what was put off. */
void lab_credit_settle(struct lab *lab);

/* traps.c */

/* 'smp' is the offending request, for trap 256. */
void lab_trap_raise(struct lab *lab, uint32_t port, uint16_t number, const uint8_t *smp);
bool lab_trap_is_pending(const struct lab *lab, uint32_t port, uint64_t tid);
void lab_trap_repress(struct lab *lab, uint32_t port);
void lab_trap_forget(struct lab *lab, uint32_t port);

/* counters.c */

/* Turns a PerfMgt Get or Set into the data of its reply, and returns the status. */
uint16_t lab_counters_answer(struct lab *lab, uint32_t port, uint8_t *mad);
