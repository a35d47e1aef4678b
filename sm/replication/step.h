/* How another manager stands with us. */
#pragma once

#include "util/base.h"

struct step_report {
	bool shares;	  /* it speaks the protocol */
	bool in_step;	  /* it has stored all that has been acknowledged */
	bool is_ready;	  /* it has all our records too */
	bool is_known;	  /* so 'same_config' says something */
	bool same_config; /* in all that bears on the fabric */
	usec_t lag;	  /* how long the oldest thing that it lacks has waited */
};
