# "make" builds the library into $(BUILD), laid out as it is installed, and "make install" copies
# that to $(PREFIX). It needs Go and a C compiler. CC, CFLAGS, LDFLAGS and GOARCH are honoured.
BUILD ?= build
PREFIX ?= /usr/local
VERSION ?= 0.0.0
CFLAGS ?= -O2

soname := libtagwire.so.1

.PHONY: all install
all:
	mkdir -p "$(BUILD)/include" "$(BUILD)/lib/pkgconfig" "$(BUILD)/lib/cmake/tagwire"
	rm -f "$(BUILD)/lib/libtagwire.so"
	CGO_ENABLED=1 CC="$(CC)" CGO_CFLAGS="$(CFLAGS)" CGO_LDFLAGS="$(LDFLAGS)" \
	  go build -trimpath -buildvcs=false -buildmode=c-shared -o "$(BUILD)/lib/libtagwire.so" \
	  -ldflags="-w -buildid= '-extldflags=-Wl,-soname,$(soname) \"-Wl,--version-script=$(CURDIR)/exports.map\"'" ./library
	rm "$(BUILD)/lib/libtagwire.h"
	mv "$(BUILD)/lib/libtagwire.so" "$(BUILD)/lib/$(soname)"
	ln -s $(soname) "$(BUILD)/lib/libtagwire.so"
	cp tagwire.h "$(BUILD)/include/"
	cp tagwire-config.cmake "$(BUILD)/lib/cmake/tagwire/"
	sed 's/@VERSION@/$(VERSION)/' tagwire.pc.in >"$(BUILD)/lib/pkgconfig/tagwire.pc"

install:
	mkdir -p "$(DESTDIR)$(PREFIX)"
	cp -RP --remove-destination "$(BUILD)/include" "$(BUILD)/lib" "$(DESTDIR)$(PREFIX)/"
