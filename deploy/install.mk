# Installing and packaging. Included by the Makefile.

# A ctrprof that runs on this machine, to print the manual page and the completions.
GENERATOR ?= $(O)/ctrprof
ENGINE ?= $(firstword $(shell command -v podman docker) podman)
IMAGE ?= localhost/ctrprof:latest
MAINTAINER ?= ctrprof developers
STRIP ?= $(CROSS_COMPILE)strip

SHARE := $(DESTDIR)$(PREFIX)/share
UNITS := $(DESTDIR)$(PREFIX)/lib/systemd/system
PACKAGE := $(O)/deb/debian/ctrprof

.PHONY: install deb image

install: $(O)/ctrprof
	$(Q)install -d $(SHARE)/man/man8 $(SHARE)/bash-completion/completions $(SHARE)/zsh/site-functions $(UNITS)
	$(call say,INSTALL,$(DESTDIR)$(PREFIX)) install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/ctrprof
	$(Q)ln -sf ctrprof $(DESTDIR)$(PREFIX)/bin/kubectl-ctrprof
	$(Q)install -D -m 644 -t $(SHARE)/doc/ctrprof README.md
	$(Q)install -D -m 644 -t $(SHARE)/doc/ctrprof/docs docs/*
	$(Q)install -D -m 644 -t $(SHARE)/doc/ctrprof/deploy deploy/*.yaml deploy/Containerfile
	$(Q)umask 022 && $(GENERATOR) manual >$(SHARE)/man/man8/ctrprof.8 && \
		$(GENERATOR) completion bash >$(SHARE)/bash-completion/completions/ctrprof && \
		$(GENERATOR) completion zsh >$(SHARE)/zsh/site-functions/_ctrprof && \
		sed 's|/usr/bin/|$(PREFIX)/bin/|' deploy/ctrprof-recorder.service >$(UNITS)/ctrprof-recorder.service

# dpkg-shlibdeps works only beside a debian/control.
deb: $(O)/ctrprof
	$(Q)rm -rf $(O)/deb
	$(Q)$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=$(PACKAGE)
	$(Q)$(STRIP) $(PACKAGE)/usr/bin/ctrprof
	$(Q)gzip -9n $(PACKAGE)/usr/share/man/man8/ctrprof.8
	$(Q)mv $(PACKAGE)/usr/share/zsh/site-functions $(PACKAGE)/usr/share/zsh/vendor-completions
	$(Q)install -d $(PACKAGE)/DEBIAN && touch $(O)/deb/debian/control
	$(Q)needs=$$(cd $(O)/deb && dpkg-shlibdeps -O debian/ctrprof/usr/bin/ctrprof) && \
		printf '%s\n' 'Package: ctrprof' 'Version: $(VERSION)' 'Architecture: $(DEB_ARCH)' 'Maintainer: $(MAINTAINER)' \
		"Depends: $${needs#*=}" 'Suggests: ca-certificates' 'Section: devel' 'Priority: optional' \
		'Description: eBPF profiler for containers' \
		' Shows which container, and which code in it, uses the CPU or waits.' >$(PACKAGE)/DEBIAN/control
	$(call say,DEB,$(O)/ctrprof_$(VERSION)_$(DEB_ARCH).deb) dpkg-deb --root-owner-group --build $(PACKAGE) $(O) >/dev/null

image: $(O)/static/ctrprof
	$(Q)mkdir -p $(O)/image
	$(Q)$(STRIP) -o $(O)/image/ctrprof $(O)/static/ctrprof
	$(call say,IMAGE,$(IMAGE)) $(ENGINE) build --quiet --tag $(IMAGE) --file deploy/Containerfile $(O)/image
