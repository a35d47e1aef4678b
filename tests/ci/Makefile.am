TESTS += tests/ci/test_layers.sh
EXTRA_DIST += .ci/layers tests/ci/test_layers.sh
