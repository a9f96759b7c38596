# `release`, or `dev` to make the image and the archive from the build that the tests use.
PROFILE ?= release
IMAGE ?= localhost/sluice:dev
DIST ?= dist
# The authorities that the image trusts.
CA_BUNDLE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt))

# ISA-L writes gzip twice as fast, and is built in where its tools are.
FEATURES ?= $(if $(and $(shell command -v nasm),$(shell command -v libtoolize),$(shell command -v automake)),isal)
CARGO_FLAGS := --locked --profile $(PROFILE) -p sluice-cli $(if $(filter release,$(PROFILE)),--features "$(FEATURES)")

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
# Linked statically, so that it runs in any image and on any Linux.
STATIC := $(TARGET)/static/sluice

.PHONY: build demo tools test lint bench generate static image dist

build:
	cargo build $(CARGO_FLAGS)

# The dev profile compiles several times sooner, and the example is small.
demo:
	cargo build --locked -p sluice-cli
	@scripts/demo.sh $(TARGET)/debug/sluice

tools:
	scripts/install-tools.sh

test: tools
	scripts/test.sh

lint: tools
	scripts/lint.sh

# SUITES names some of those in bench/issuer/__main__.py. The default is all.
bench:
	$(MAKE) build PROFILE=release
	bench/run.sh $(TARGET)/release/sluice $(SUITES)

# Writes the CRDs, the plain manifest and the field reference from the types in crds/ and the chart.
generate:
	SLUICE_GENERATE=1 cargo test --workspace --test generated

# The flag goes to the last crate alone, so the dependencies are not built a second time.
static:
	cargo rustc $(CARGO_FLAGS) --bin sluice -- -C target-feature=+crt-static
	install -D --strip $(TARGET)/$(PROFILE:dev=debug)/sluice $(STATIC)

image: static
	rm -rf $(TARGET)/image
	install -D $(STATIC) $(TARGET)/image/usr/local/bin/sluice
	install -D -m 644 $(CA_BUNDLE) $(TARGET)/image/etc/ssl/certs/ca-certificates.crt
	install -d -m 1777 $(TARGET)/image/tmp
	scripts/pack-image.sh $(IMAGE) $(TARGET)/sluice-image.tar '["/usr/local/bin/sluice"]' $(TARGET)/image

dist: static
	scripts/dist.sh $(STATIC) $(DIST) $(IMAGE)
