# The README's mcpServers entry, under the official Python client.

MCP_VERSION := 2.4.1

.PHONY: test-mcp
test-bindings: test-mcp
test-mcp: $(addprefix $(TESTS)/bin/,custody test-image) | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/python_package.sh $(TOOLS)/mcp mcp==$(MCP_VERSION)
	PATH="$(abspath $(TOOLS))/mcp/bin:$$PATH"; $(WITH_FIXTURES) python3 tests/mcp/entry_test.py
