"""Holds proto/openapi.json against the real routes and their answers."""
import json
import re

import jsonschema
import pytest

from support.api import parsed_lines, publish, refused
from support.daemon import ADMIN_TOKEN, ROOT, replace_file

SPEC = json.loads((ROOT / "proto/openapi.json").read_text())
OPERATIONS = {operation["operationId"]: (method.upper(), path, operation)
              for path, item in SPEC["paths"].items()
              for method, operation in item.items() if method != "parameters"}


def resolved(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return SPEC["components"][kind][name]


def closed(schema):
    """The same schema, refusing members that it does not describe."""
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if "properties" in schema else {}
    return {**{name: closed(part) for name, part in schema.items()}, **strict}


def validate(value, schema):
    jsonschema.Draft202012Validator(
        closed({**schema, "components": SPEC["components"]})).validate(value)


def filled(path, table="t", key="a"):
    return path.format(table=table, key=key, file="main.js")


@pytest.fixture
def daemon(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.json", '{"a": 1, "b": 2}')
    replace_file(tmp_path / "people/20240707/part.tsv", "ab\t1,2\ncd\t2\n")
    replace_file(tmp_path / "token", "read-token")
    daemon = start_daemon({"t": {"source": "t.json", "reverse": True},
                           "people": {"source": "people", "kind": "segments"},
                           "gone": {"source": "gone.json", "required": False}}, token_file="token")
    publish(daemon, "t", path, '{"a": 3, "c": 4}')
    return daemon


def test_it_lists_the_routes_of_the_program():
    routes = re.findall(r'\{VERB_(\w+), ACCESS_\w+, "(.*?)"',
                        (ROOT / "daemon/api/api.c").read_text())
    assert sorted(routes) == sorted((method, path) for method, path, _ in OPERATIONS.values())


def test_methods_options_and_tokens(daemon):
    assert daemon.get("/openapi.json").ok() == SPEC
    for method, path, operation in OPERATIONS.values():
        url = filled(path)
        wrong_method = daemon.request("PATCH", url)
        refused(wrong_method, 405, "method_not_allowed")
        assert set(wrong_method.headers["Allow"].split(", ")) - {"HEAD"} == {
            name.upper() for name in SPEC["paths"][path]} - {"PARAMETERS"}

        message = daemon.admin(method, url, unknown="").error["message"]
        options = {option["name"] for option in map(resolved, operation.get("parameters", []))
                   if option["in"] == "query"}
        assert set(message.split(" takes ")[1].split(", ")) - {"none", "key"} == options - {"key"}

        statuses = [daemon.request(method, url, token=token, unknown="").status
                    for token in ("", "read-token", ADMIN_TOKEN)]
        assert statuses == {"[]": [400, 400, 400], "null": [401, 400, 400],
                            '[{"adminToken": []}]': [401, 403, 400],
                            }[json.dumps(operation.get("security"))], path


def check_answer(operation, response):
    described = resolved(operation["responses"][str(response.status)])
    assert all(header in response.headers for header in described.get("headers", {})
               if response.status != 201)
    content_type = response.headers["Content-Type"].split(";")[0]
    schema = (described["content"].get(content_type) or described["content"]["*/*"])["schema"]
    if content_type == "application/x-ndjson":
        values = parsed_lines(response)
        assert values
    else:
        values = [response.json if content_type == "application/json" else response.text]
    for value in values:
        validate(value, schema)


def test_real_answers_fit_it(daemon):
    tried = set()

    def ask(name, status=200, body=None, table="t", key="a", query=""):
        method, path, operation = OPERATIONS[name]
        if isinstance(body, (list, dict)):
            validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        response = daemon.admin(method, f"{filled(path, table, key)}?{query}", body)
        assert response.status == status, (name, response)
        check_answer(operation, response)
        tried.add(name)

    for name in ("lookup", "listTables", "getTable", "diff", "listVersions", "alive", "ready",
                 "metrics", "openapi", "console", "consoleFile", "reload", "keyHistory",
                 "getToken", "columns", "share"):
        ask(name)
    ask("lookup", 404, key="absent")
    ask("lookup", 503, table="gone")
    ask("lookup", 410, query="as_of=2001-01-01T00:00:00Z")
    ask("lookup", 400, query="column=absent")
    ask("lookupByQuery", query="key=a")
    ask("lookupBatch", body=["a", [1, None], {"key": "c"}])
    ask("lookupBatch", 413, body=["k" * 9000])
    ask("lookupSeveral", body={"t": ["a"]})
    ask("listMisses")
    ask("keyHistoryByQuery", query="key=b")
    ask("diff", query="totals=true")
    ask("columns", query="types=true")
    ask("reverse", body=[3, "x"])
    for name in resolved({"$ref": "#/components/parameters/format"})["schema"]["enum"]:
        ask("exportRows", query=f"format={name}")
        ask("fetchRows", body='"a"', query=f"format={name}")
    ask("listSegments", table="people")
    ask("report", table="people")
    ask("audience", table="people", body={"all": ["2"], "none": ["1"]})
    ask("audience", table="people", body={"any": ["1"]}, query="members=true")
    ask("health", 503)
    ask("pin", body={"version": daemon.status("t")["version"]})
    ask("unpin")
    ask("eraseVersions")
    ask("defineTable", 201, table="new", body={"map": {"a": 1}})
    ask("defineTable", 422, table="new", body={"map": {}}, query="load=true")
    ask("inspect", body={"text": "id,v\n1,a\n2,\n"})
    ask("inspect", body={"text": "id,v\n1,a\n", "key": "absent"})
    ask("getDefinition", table="new")
    ask("dropTable", table="new")
    ask("dropTable", 409)
    assert tried == OPERATIONS.keys()
