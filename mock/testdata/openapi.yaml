openapi: 3.1.0
info: {title: Bank, version: "1"}
servers: [{url: "https://bank.test/v1"}]
paths:
  /accounts/{id}:
    get:
      summary: Get an account
      responses:
        "200":
          description: The account.
          content: {application/json: {schema: {$ref: "#/components/schemas/Account"}}}
        "404":
          description: No such account.
          content: {application/json: {example: {error: not found}}}
  /accounts/mine:
    get:
      responses:
        default:
          description: The caller's account.
          content: {application/xml: {schema: {type: object, xml: {name: account}, properties: {owner: {type: string, examples: [A&B]}}}}}
  /accounts:
    post:
      responses:
        "201":
          description: Created.
          headers: {Location: {schema: {type: string, default: /v1/accounts/1}}}
components:
  schemas:
    Account:
      type: object
      properties:
        id: {type: integer}
        currency: {type: string, enum: [EUR, CNY]}
        opened: {type: string, format: date-time}
        pin: {type: string, writeOnly: true}
        children: {type: array, items: {$ref: "#/components/schemas/Account"}}
