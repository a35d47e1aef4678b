#!/bin/sh
exec tests/sm/scenario "${srcdir:-.}"/tests/sm/scenarios/*.scenario
