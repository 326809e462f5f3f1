# `make test-browser`: the HTML pages in Chromium, which must be installed (apt-get install chromium).
# It leaves the pages and their screenshots, light and dark, in build/tests/browser.

PLAYWRIGHT_VERSION := 1.66.1

.PHONY: test-browser
test-browser: $(BUILD)/custody
	@sh tests/tools/python_package.sh $(TOOLS)/playwright playwright==$(PLAYWRIGHT_VERSION)
	@$(TOOLS)/playwright/bin/python -B tests/browser/check_pages.py $< $(TESTS)/browser
