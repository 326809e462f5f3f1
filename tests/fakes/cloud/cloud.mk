# The fakes of paid services, the vendors' SDKs that check them, and the run against the real ones.

SDK_daytona := daytona==0.242.0
SDK_vercel := vercel==0.12.1
SDK_gateway := hermes-agent==0.19.0
SDK_modal := modal==1.7.1

.PHONY: test-live
test-clients: $(addprefix test-sdk-,daytona vercel gateway modal)
test-e2e-programs: $(TESTS)/cloud/live.sh \
	$(patsubst tests/fakes/%,$(TESTS)/%,$(wildcard tests/fakes/cloud/*.py))

test-sdk-%: | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/python_package.sh $(TOOLS)/sdk-$* $(SDK_$*)

$(TESTS)/cloud/%: tests/fakes/cloud/%
	$(call BRIEFLY,COPY) install -D $< $@

$(TESTS)/cloud/live.sh: tests/tools/live.sh
	$(call BRIEFLY,COPY) install -D $< $@

test-live: $(BUILD)/custody
	@PATH="$(abspath $(BUILD)):$$PATH" sh tests/tools/live.sh docs/examples/conformance.sh
