// Package interop tests the registry against the official A2A and MCP SDKs. Its
// tests run only with TEST_INTEROP=1, once .ci/interop has installed the SDKs.
package interop
