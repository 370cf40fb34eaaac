openapi: 3.0.3
info: {title: Services, version: "1"}
servers:
  - url: http://localhost:8080
  - url: https://{region}.example.com/v1/
    variables: {region: {default: eu}}
paths:
  /services:
    get:
      operationId: listServices
      summary: List the services
      parameters:
        - {name: "filter[state]", in: query, schema: {type: string, enum: [up, down, null], nullable: true}}
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: limit, in: query, schema: {type: integer, format: int32, minimum: 0, exclusiveMinimum: true, maximum: 100, default: 20}}
        - {name: Authorization, in: header, schema: {type: string}}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                properties:
                  nextPageToken: {type: string}
                  items: {type: array, items: {$ref: "#/components/schemas/Service"}}
  /services/{serviceId}:
    parameters:
      - {name: serviceId, in: path, required: true, schema: {type: string, pattern: "^(?!-)[a-z-]+$"}}
    patch:
      operationId: services/update
      summary: "Change a service\e[2J\"\n[actions.extra]"
      parameters:
        - {name: If-Match, in: header, required: true, schema: {type: string}}
      requestBody:
        content:
          application/merge-patch+json:
            schema: {$ref: "#/components/schemas/Service"}
      responses:
        "200":
          description: The service
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Service"}
    delete:
      responses:
        "204": {description: Gone}
  /login:
    post:
      operationId: login
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [password]
              properties:
                password: {type: string, format: password}
      responses:
        "204": {description: Done}
components:
  schemas:
    Named:
      type: object
      required: [name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, maxLength: 40}
    Service:
      allOf:
        - $ref: "#/components/schemas/Named"
        - type: object
          properties:
            api_key: {type: string, readOnly: true}
            parent: {$ref: "#/components/schemas/Service"}
            port: {oneOf: [{type: integer}, {type: string}]}
