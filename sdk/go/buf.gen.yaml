# Messages and gRPC stubs for Go. See docs/sdks.md.
version: v2
clean: true
managed:
  enabled: true
  override:
    # The module in go.mod, followed by `out`.
    - file_option: go_package_prefix
      value: towline/sdk/gen
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
    types: [towline.v1, towline.conformance.v1]
    strategy: all
  - local: protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
    types: [towline.v1, towline.conformance.v1]
    strategy: all
