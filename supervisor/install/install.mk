# `make install`, `make uninstall` and `make deb`. Included by the Makefile, after lib.mk.

INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
ZSHDIR ?= $(DATADIR)/zsh/site-functions

# The places may hold spaces, so they are never targets, and reach the script quoted.
PLACES := DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR ZSHDIR
assignment = $(1)='$(subst ','\'',$($(1)))'
INSTALL_FILES = $(foreach name,$(PLACES) BUILD STATIC SONAME VERSION,$(call assignment,$(name))) \
	sh supervisor/install/files.sh

.PHONY: install uninstall deb

install: all
	@$(INSTALL_FILES) install

uninstall:
	@$(INSTALL_FILES) uninstall

DEB_ROOT := $(BUILD)/obj/deb
DEB_PLACES := PREFIX=/usr BINDIR=/usr/bin LIBDIR=/usr/lib INCLUDEDIR=/usr/include \
	DATADIR=/usr/share MANDIR=/usr/share/man ZSHDIR=/usr/share/zsh/vendor-completions

deb: all
	rm -rf $(DEB_ROOT)
	@$(MAKE) --no-print-directory install DESTDIR=$(DEB_ROOT) $(DEB_PLACES)
	sh supervisor/install/deb.sh $(DEB_ROOT) $(VERSION) $(BUILD)/dist
