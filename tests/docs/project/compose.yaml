name: ${TAG}
services:
  tests:
    image: ${IMAGE}
    command: ${TESTS_COMMAND:-sleep 600}
    pull_policy: never
    stop_grace_period: 0s
