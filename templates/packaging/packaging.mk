# Installing and packaging. Included by the top Makefile; INSTALL.md describes the targets.

PACKAGING = templates/packaging
BINDIR = $(PREFIX)/bin
DATADIR = $(PREFIX)/share
DOCDIR = $(DATADIR)/doc/projbox
ZSHDIR = $(DATADIR)/zsh/site-functions
APPARMOR_DIR = /etc/apparmor.d
APPARMOR_NAME = $(shell printf %s '$(BINDIR:/%=%)/projbox' | tr -c 'A-Za-z0-9_-' .)
TARBALL = $(BUILD)/projbox-$(VERSION).tar.gz
DIST_URL = file://$(abspath $(TARBALL))

ifneq ($(filter install uninstall install-apparmor uninstall-apparmor,$(MAKECMDGOALS)),)
ifeq ($(filter /%,$(firstword $(PREFIX))),)
$(error PREFIX must be an absolute path, not '$(PREFIX)'; for your home, write PREFIX="$$HOME/.local")
endif
endif

# $(call INSTALLED,f) calls f with the mode, the source and the destination of each file.
define INSTALLED
$(call $1,755,$(BUILD)/projbox,$(BINDIR)/projbox)
$(call $1,644,$(PACKAGING)/completion.bash,$(DATADIR)/bash-completion/completions/projbox)
$(call $1,644,$(PACKAGING)/completion.zsh,$(ZSHDIR)/_projbox)
$(call $1,644,$(PACKAGING)/completion.fish,$(DATADIR)/fish/vendor_completions.d/projbox.fish)
endef
define MANUALS
$(call $1,644,$(BUILD)/projbox.1,$(DATADIR)/man/man1/projbox.1)
$(call $1,644,$(BUILD)/agentbox.ini.5,$(DATADIR)/man/man5/agentbox.ini.5)
endef
# The pages, and the files that they link to, keep their places in the source.
DOCUMENTS = README.md INSTALL.md CHANGELOG.md hooks/guard.sh templates/briefing.txt \
	$(wildcard docs/*.md templates/*.ini templates/*.sb templates/presets/*.ini)
DOCUMENT_DIRS = docs hooks templates/presets templates
NO_MANUALS = @echo "note: the manual pages are left out, since lowdown is not installed" >&2
HAS_LOWDOWN := $(shell command -v lowdown)
PUT = umask 022 && mkdir -p "$$(dirname '$(DESTDIR)$3')" && install -m $1 $2 '$(DESTDIR)$3'
REMOVE = rm -f '$(DESTDIR)$3'

.PHONY: install uninstall install-apparmor uninstall-apparmor dist formula deb test-install

all: $(if $(HAS_LOWDOWN),$(BUILD)/projbox.1 $(BUILD)/agentbox.ini.5)

$(BUILD)/projbox.1: docs/commands.md $(PACKAGING)/man.sh $(BUILD)/version-$(VERSION)
	sh $(PACKAGING)/man.sh $< PROJBOX 1 $(VERSION) >$@

$(BUILD)/agentbox.ini.5: docs/keys.md $(PACKAGING)/man.sh $(BUILD)/version-$(VERSION)
	sh $(PACKAGING)/man.sh $< AGENTBOX.INI 5 $(VERSION) >$@

install: all
	$(call INSTALLED,PUT)
	$(if $(HAS_LOWDOWN),$(call MANUALS,PUT),$(NO_MANUALS))
	umask 022 && mkdir -p $(foreach dir,$(DOCUMENT_DIRS),'$(DESTDIR)$(DOCDIR)/$(dir)')
	@for file in $(DOCUMENTS); do install -m 644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done

uninstall:
	$(call INSTALLED,REMOVE)
	$(call MANUALS,REMOVE)
	@for file in $(DOCUMENTS); do rm -f '$(DESTDIR)$(DOCDIR)'/$$file || exit; done
	@for dir in $(DOCUMENT_DIRS) ''; do rmdir '$(DESTDIR)$(DOCDIR)'/$$dir 2>/dev/null || :; done

install-apparmor:
	sh $(PACKAGING)/apparmor.sh install '$(BINDIR)/projbox' '$(APPARMOR_DIR)/$(APPARMOR_NAME)' '$(DESTDIR)'

uninstall-apparmor:
	sh $(PACKAGING)/apparmor.sh uninstall '$(BINDIR)/projbox' '$(APPARMOR_DIR)/$(APPARMOR_NAME)' '$(DESTDIR)'

# The tarball holds the last commit, so that its checksum depends on nothing else.
dist:
	@[ -e .git ] || { echo "make dist needs a git checkout of projbox" >&2; exit 1; }
	@git diff --quiet HEAD || echo "note: uncommitted changes are left out of the tarball" >&2
	@mkdir -p $(BUILD)
	git archive --prefix=projbox-$(VERSION)/ -o $(TARBALL) HEAD

formula: dist
	sh $(PACKAGING)/formula.sh $(TARBALL) '$(DIST_URL)' $(VERSION) >$(BUILD)/projbox.rb

deb: all $(BUILD)/projbox.1
	rm -rf $(BUILD)/deb
	$(MAKE) install install-apparmor DESTDIR=$(BUILD)/deb/debian/projbox PREFIX=/usr \
		ZSHDIR=/usr/share/zsh/vendor-completions APPARMOR_DIR=/usr/share/projbox/apparmor
	sh $(PACKAGING)/deb.sh $(BUILD)/deb $(VERSION)

test-install:
	BUILD=$(BUILD) sh tests/run --as user tests/install/install.bats
