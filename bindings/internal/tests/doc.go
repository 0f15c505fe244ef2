// Package tests runs the C programs in testdata, and the Python tests that need a GPU.
//
// They skip unless TWTEST_LIBTAGWIRE names a folder that the Makefile has built, and
// TWTEST_PYTHON a Python that has the package.
package tests
