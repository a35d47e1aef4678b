TESTS += tests/ci/test_layers.sh
EXTRA_DIST += .ci/layers .ci/run .ci/tidy-module tests/ci/test_layers.sh
