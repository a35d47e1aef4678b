/*
 * Each port's way into service: P_Keys, settings, the other attributes, Armed, Active. A port has
 * one Set in flight at most, and after each reply looks afresh at what is still missing. Ports move
 * on their own, as far as the target that the round has given them, so a slow one holds up none of
 * the others.
 *
 *	state		on				goes to
 *	UNSETTLED	a look finds a Set to send	WRITING
 *	UNSETTLED	a look finds it Active and done	SETTLED
 *	UNSETTLED	any other look			stays, for a read, its peer or a target
 *	WRITING		a refusal			stays, for a pause
 *	WRITING		any other end of the Set	UNSETTLED, and it is looked at
 *	SETTLED		news of it, or a reload		UNSETTLED
 */
#pragma once

#include "sm/program/program.h"
#include "util/codec.h"

enum port_target {
	TARGET_NONE, /* it is left alone */
	TARGET_ARMED,
	TARGET_ACTIVE
};

struct ports *ports_create(struct program *program, struct assigned *assigned);
void ports_destroy(struct ports *ports);

enum port_target ports_target(struct ports *ports, uint32_t port);

/* A target only ever rises, until it is withdrawn. */
void ports_raise_target(struct ports *ports, uint32_t port, enum port_target target);
void ports_withdraw_target(struct ports *ports, uint32_t port);

/* For a successor: which differences in its PortInfo are not worth a Set. */
void ports_write_record(struct ports *ports, uint32_t port, struct buffer *out);
void ports_adopt(struct ports *ports, uint32_t port, struct decoder *in);

/* An end port that the last master had running is in service at once, and is told of us. */
void ports_inherit(struct ports *ports, uint32_t port);

/* Has the round wait until the port is Active, or has lost its target. */
void ports_await(struct ports *ports, uint32_t port);

bool ports_is_settled(struct ports *ports, uint32_t port);
bool ports_are_busy(const struct ports *ports);

/* Withdraws its target, and takes the port out of service. */
void ports_void(struct ports *ports, uint32_t port);

/* Something has been learnt about the port. */
void ports_review(struct ports *ports, uint32_t port);

/* What we want has changed: asks for a round, in which every port is looked at. */
void ports_review_all(struct ports *ports);

/* Tells an end port's host to join its groups again, if it can be told. */
void ports_reregister(struct ports *ports, uint32_t port);

/* Our LID has changed: end ports hear of it once it is routed. */
void ports_reregister_all(struct ports *ports);

/* Reads back the port's attributes, unless they are being written. */
void ports_audit(struct ports *ports, uint32_t port);

/* Whether a configuration would have the port's PortInfo written. */
bool ports_settings_differ(struct ports *ports, const struct config *config, uint32_t port);
