from pipelines.plane.steps.logs import _long_json_strings


def test_the_long_values_of_a_json_secret_are_secrets_too():
    secret = '{"user": "bob", "nested": {"private_key": "KEY\\nKEY123"}}'
    assert list(_long_json_strings(secret)) == ["KEY\nKEY123"]
    assert list(_long_json_strings("not a document")) == []
