package nvml

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// toolkitFile returns the path of a file of NVIDIA's toolkit.
func toolkitFile(t *testing.T, name string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(os.Getenv("TWTEST_CUDA"), "targets", "*", name))
	require.NoError(t, err)
	if len(paths) == 0 {
		testenv.Skip(t, "needs TWTEST_CUDA to name a CUDA toolkit with %s", name)
	}
	return paths[0]
}

func TestEverySymbolIsInNVIDIAsStub(t *testing.T) {
	stub, err := elf.Open(toolkitFile(t, "lib/stubs/libnvidia-ml.so"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, stub.Close()) }()
	symbols, err := stub.DynamicSymbols()
	require.NoError(t, err)
	require.NotEmpty(t, functions)
	for _, f := range functions {
		assert.True(t, slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == f.Name }), f.Name)
	}
}

func TestBindingAgreesWithTheHeader(t *testing.T) {
	header := toolkitFile(t, "include/nvml.h")
	if _, err := exec.LookPath("cc"); err != nil {
		testenv.Skip(t, "needs a C compiler: %v", err)
	}
	compile := func(claims ...string) (string, error) {
		var program strings.Builder
		fmt.Fprintf(&program, "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <stddef.h>\n#include %q\n", header)
		for _, claim := range claims {
			fmt.Fprintf(&program, "_Static_assert(%s, %[1]q);\n", claim)
		}
		cc := exec.Command("cc", "-fsyntax-only", "-xc", "-")
		cc.Stdin = strings.NewReader(program.String())
		out, err := cc.CombinedOutput()
		return string(out), err
	}

	var pci pciInfo
	address := unsafe.Offsetof(pci.address)
	claims := []string{
		fmt.Sprint("sizeof(nvmlPciInfo_t) == ", unsafe.Sizeof(pci)),
		fmt.Sprint("offsetof(nvmlPciInfo_t, domain) == ", address+unsafe.Offsetof(pci.address.domain)),
		fmt.Sprint("offsetof(nvmlPciInfo_t, bus) == ", address+unsafe.Offsetof(pci.address.bus)),
		fmt.Sprint("offsetof(nvmlPciInfo_t, device) == ", address+unsafe.Offsetof(pci.address.device)),
		"sizeof(nvmlDevice_t) == sizeof(void *)",
		"sizeof(nvmlEnableState_t) == 4", "sizeof(nvmlGpuTopologyLevel_t) == 4", "sizeof(nvmlIntNvLinkDeviceType_t) == 4",
	}
	source, err := os.ReadFile("abi.go")
	require.NoError(t, err)
	for _, constant := range regexp.MustCompile(`= (\d+) *(?:// )?(.*)`).FindAllStringSubmatch(string(source), -1) {
		claims = append(claims, constant[2]+" == "+constant[1])
	}
	require.Contains(t, claims, fmt.Sprint("NVML_NVLINK_MAX_LINKS == ", maxLinks))
	for _, f := range functions {
		claims = append(claims, fmt.Sprintf("__builtin_types_compatible_p(__typeof__(&%s), %s)", f.Name, f.cType))
	}
	out, err := compile(claims...)
	require.NoError(t, err, out)

	_, err = compile("NVML_SUCCESS == 1")
	assert.Error(t, err, "a false claim compiles")
}
