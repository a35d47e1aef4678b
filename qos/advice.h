/* What is valid in a QoS policy, but is unlikely to do what its author meant. */
#pragma once

#include "qos/policy.h"

typedef VEC(struct error) advice_vec;

/* A sentence for each such thing. The caller frees the array. */
advice_vec qos_advice(const struct qos_policy *policy);
