# make test-systemd [FILTER=PATTERN]: limits under real systemd, in a virtual machine.

.PHONY: test-systemd
test-systemd: $(addprefix $(TESTS)/bin/,custody consume mark await) $(BUILD)/custody-static
	@sh tests/tools/machine.sh $(TOOLS)/machine
	@sh tests/systemd/root.sh $(TOOLS)/systemd
	@sh tests/systemd/boot.sh $(TOOLS) '$(FILTER)' $^
