/*
 * What we want in a switch's SwitchInfo, and which of it the switch takes. This is the one wanted
 * value outside sm/program/: the change bit shares the attribute, and any other writer of it could
 * swallow an event.
 *
 * Forwarding needs only LinearFDBTop. A Set that keeps failing is repeated without the other
 * fields, to find the one that is to blame.
 */
#pragma once

#include "sm/subnet/core.h"

struct switch_settings *switch_settings_create(const struct core *core);
void switch_settings_destroy(struct switch_settings *settings);

/* LinearFDBTop. With 0, nothing at all is wanted of the switch. */
void switch_settings_want_top(struct switch_settings *settings, uint32_t node, uint16_t top);

/* MulticastFDBTop, for all switches that have it. False if that was wanted already. */
bool switch_settings_want_multicast_top(struct switch_settings *settings, uint16_t mlid);

/* The switch has left or rebooted. */
void switch_settings_forget(struct switch_settings *settings, uint32_t node);

/* Makes a copy of SwitchInfo into what a configuration wants. Returns whether that changed it. */
bool switch_settings_apply(struct switch_settings *settings, const struct config *config,
			   uint32_t node, uint8_t *info);

/* The same question, of the SwitchInfo that was last read. */
bool switch_settings_differ(struct switch_settings *settings, const struct config *config,
			    uint32_t node);

/* A Set has been acknowledged with 'kept', or is one of so many in a row that have failed. */
void switch_settings_note_kept(struct switch_settings *settings, uint32_t node, const uint8_t *sent,
			       const uint8_t *kept);
void switch_settings_note_failures(struct switch_settings *settings, uint32_t node,
				   unsigned failures);

/* A refresh is over. Notes what the switch took its Set without, and ends earlier refusals. */
void switch_settings_conclude(struct switch_settings *settings, uint32_t node);
