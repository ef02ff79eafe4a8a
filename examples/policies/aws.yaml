# Each `only` lists what its action may carry, because S3 takes one more parameter for another action:
# a PUT with ?acl makes an object public. A request that no operation describes is blocked.
gateway: acme
upstreams:
  s3:
    url: https://s3.eu-west-1.amazonaws.com
    credential:
      {
        type: aws_sigv4,
        key_id: UPSTREAM_AWS_ID,
        secret: UPSTREAM_AWS_SECRET,
        region: eu-west-1,
        service: s3,
      }
    assertion: false
    headers: { bind: [cache-control, content-language, expires] } # S3 stores these with an object
    operations:
      ListObjects:
        match: GET /{bucket}/{key*}
        only: >-
          path.key == "" && "list-type" in query && query.all(name, name in
          ["list-type", "prefix", "delimiter", "max-keys", "start-after", "continuation-token", "encoding-type"])
        type: read
        target: path.bucket + "/"
      GetObject:
        match: GET /{bucket}/{key*}
        only: path.key != "" && query.all(name, name in ["x-id", "versionId", "partNumber"])
        type: read
        target: &object path.bucket + "/" + path.key
      HeadObject: { match: "HEAD /{bucket}/{key*}", type: read, target: *object }
      PutObject: # and UploadPart
        match: PUT /{bucket}/{key*}
        only: >-
          path.key != "" && query.all(name, name in ["x-id", "uploadId", "partNumber"])
        target: *object
        opaque_body: true
      MultipartUpload: # its start and its end
        match: POST /{bucket}/{key*}
        only: path.key != "" && query.all(name, name in ["x-id", "uploads", "uploadId"])
        target: *object
      AbortMultipartUpload:
        match: DELETE /{bucket}/{key*}
        only: path.key != "" && "uploadId" in query && query.all(name, name in ["x-id", "uploadId"])
        target: *object
      DeleteObject:
        match: DELETE /{bucket}/{key*}
        only: path.key != "" && query.all(name, name in ["x-id", "versionId"])
        type: delete
        target: *object
  dynamodb:
    url: https://dynamodb.eu-west-1.amazonaws.com
    credential:
      {
        type: aws_sigv4,
        key_id: UPSTREAM_AWS_ID,
        secret: UPSTREAM_AWS_SECRET,
        region: eu-west-1,
        service: dynamodb,
      }
    assertion: false
    operations:
      GetItem:
        match: POST /
        only: headers["x-amz-target"] == "DynamoDB_20120810.GetItem"
        type: read
        target: body.TableName
      PutItem:
        match: POST /
        only: headers["x-amz-target"] == "DynamoDB_20120810.PutItem"
        target: body.TableName
      DeleteItem:
        match: POST /
        only: headers["x-amz-target"] == "DynamoDB_20120810.DeleteItem"
        type: delete
        target: body.TableName
rules:
  - { id: reports, operations: ["s3.*"], when: target.startsWith("reports/"), decision: ALLOW }
  - { id: orders, operations: ["dynamodb.*"], when: target == "orders", decision: ALLOW }
  - id: deletes
    operations: ["*"]
    types: [delete]
    when: target.startsWith("reports/") || target == "orders"
    decision: REQUIRE_APPROVAL
  - id: plain-uploads # these headers make an upload a copy, a rename, a grant or a lock
    operations: [s3.PutObject, s3.MultipartUpload]
    when: headers.exists(name, name.matches("^x-amz-(copy-|rename-|acl|grant-|object-lock-)"))
    decision: BLOCK
    message: Upload the content itself, with no ACL or lock.
