# Messages and service descriptors for TypeScript, on @bufbuild/protobuf. See docs/sdks.md.
version: v2
clean: true
plugins:
  - local: protoc-gen-es
    out: gen
    opt:
      - target=ts
      - import_extension=js
    types: [towline.v1, towline.conformance.v1]
    strategy: all
