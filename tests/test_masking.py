"""Every secret here is made up, and is put together at run time so that no scanner takes it for real."""

import base64
import json
import random
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dline_jupyter.masking import MASK, is_secret, mask

PASSWORD = "Zq7hunter-Vx9"
RANDOM = "Zq7Kd93LmPw0Xy5Tb8Nc2Rv6Hs4Jf1Ga"
KEY_LINES = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(1_210)).decode(), 64)


def private_key(kind="RSA "):
    return "\n".join([f"-----BEGIN {kind}PRIVATE KEY-----", *KEY_LINES, f"-----END {kind}PRIVATE KEY-----\n"])


@pytest.mark.parametrize(
    "secret", [PASSWORD, "correcthorse", "Summer2026!", "p@ss#9x", "a/b+c9==", "topsecret"]
)
@pytest.mark.parametrize(
    "place",
    [
        "OperationalError: can't reach postgresql://ana:{}@db.internal:5432/sales",
        "redis://:{}@cache:6379/0, mail to ana@example.com",
        "Engine('mssql+pyodbc://ana@corp.com:{}@host/db?driver=x')",
        "GET https://api.example.com/v1?city=Oslo&api_key={}&units=si failed",
        "Server=db;User Id=sa;Password={};Encrypt=yes",
        "DRIVER=x;UID=sa;PWD={};",
        "host=db user=ana password={} sslmode=require",
        "Command 'dump --password {} --all' returned 1",
        "Command '['dump', '--password', '{}', '-x']' returned 1",
        "tool --db-password={} run",
        "mysql -u root -p{} sales",
        "curl -u ana:{} https://example.com",
        "sshpass -p '{}' ssh host",
        "docker login -u ana -p {} registry",
        "PGPASSWORD={} psql",
        "export DB_PASS={}\n",
        'DB_PASSWORD = "{}"  # production',
        "SECRET_KEY = '{}'",
        "    'PASSWORD': '{}',",
        'password: str = "{}"',
        'os.environ["SNOWFLAKE_PASSWORD"] = "{}"',
        'os.getenv("DB_PASSWORD", "{}")',
        'connect(user="ana", passwd="{}")',
        'requests.get(url, auth=("ana", "{}"))',
        'smtp.login("ana", "{}")',
        '{{"clientSecret":"{}","tenant":"t"}}',
        '"{{\\"password\\": \\"{}\\"}}"',
        "db:\n  password: {}\n  port: 5432",
        "[default]\naws_secret_access_key = {}\n",
        "<password>{}</password>",
        "<td>{{&#x27;password&#x27;: &#x27;{}&#x27;}}</td>",
        "machine example.com login ana password {}",
        "CREATE USER ana WITH PASSWORD '{}';",
        "İé中😀 password='{}'",
    ],
)
def test_password_is_masked_and_all_around_it_stays(place, secret):
    assert mask(place.format(secret)) == place.format(MASK)


@pytest.mark.parametrize(
    "token",
    [
        *(
            prefix + RANDOM
            for prefix in ("ghp_", "github_pat_11A_", "hf_", "sk-", "sk-ant-api03-", "sk_live_")
        ),
        *(prefix + RANDOM for prefix in ("xoxb-12-34-", "glpat-", "ya29.", "pypi-", "AIzaSyD", "gsk_")),
        "AKIA" + RANDOM[:16].upper(),
        f"ASIA{RANDOM[:16].upper()},{RANDOM}/Kd93+Lm",
        "dapi" + "0123456789abcdef" * 2,
        f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.{RANDOM}",
    ],
)
@pytest.mark.parametrize("place", ["{}", "401 for '{}'.", "https://{}@example.com/a.git", "'a\\n{}\\n'"])
def test_token_of_a_known_shape_is_masked_anywhere(place, token):
    assert mask(place.format(token)) == place.format(MASK)


@pytest.mark.parametrize(
    "place",
    [
        "{{'Authorization': 'Bearer {}'}}",
        "Authorization: Basic {}",
        "X-Api-Key: {}",
        "token = '{}'",
        "STRIPE_KEY={}",
        "https://maps.example.com/geo?q=Oslo&key={}",
        "https://a.blob.example.net/c?sv=2024&sig={}",
        "AccountName=a;AccountKey={};EndpointSuffix=x",
        "https://hooks.slack.com/services/{}",
    ],
)
def test_random_value_is_masked_where_a_token_goes(place):
    assert mask(place.format(RANDOM)) == place.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        private_key(),
        private_key("OPENSSH ").replace("\n", "\r\n"),
        json.dumps({"private_key": private_key(""), "client_email": "a@b.c"}),
        repr([private_key("EC ")]),
        textwrap.indent(private_key(), "12\t    "),
        private_key()[:700],
        private_key()[-700:],
        private_key().replace("\n", " "),
    ],
    ids=["plain", "crlf", "json", "repr", "numbered", "head", "tail", "one line"],
)
def test_private_key_is_masked_in_any_wrapping_and_keeps_its_lines(text):
    masked = mask(text)
    assert not [line for line in KEY_LINES if line[:16] in masked]
    assert masked.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "sha256 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "{'key': '5f4dcc3b5aa765d61d8327deb882cf99', 'id': '123e4567-e89b-12d3-a456-426614174000'}",
        "user,password,age\nana,5f4dcc3b5aa765d61d8327deb882cf99,31",
        "password    object\nName: password, dtype: object",
        "3 rows × 2 columns: 'user' str, 'password' str",
        "{'password': 'object', 'token': 'string'} {'password': 12} {'password': dtype('O')}",
        "Schema({'password': String})\npassword: string\npassword: 0.125",
        "df[['user', 'password', 'email']]; df['password'] = df['password'].str.len()",
        "df.password == 'x'; df.drop(columns='password'); password_column = 'secret_word'",
        "password = getpass('Password: ')\nconnect(password=password, pwd=pw, secret=config.value)",
        "password = os.environ['DB_PASSWORD']\napi_key=args.key\ndef f(password: str, token=None):",
        "password: ${DB_PASSWORD}\nf'postgresql://{user}:{password}@db'\n--password $PW\npassword='***'",
        "Wrong password: please try again. The secret: nobody knows it.",
        "https://example.com:8080/a?email=ana@example.com ssh://git@example.com:22/x s3://bucket/a:b",
        "https://example.com:443,ana@example.com,https://example.org/@ana http://[::1]:80/@a",
        "{'token': 'internationalization', 'score': 0.9} eos_token='</s>' max_tokens=4096 key='region'",
        "PRIMARY_KEY = 'customer_id'; sort_key='2024-01-01T00:00'; PWD=/home/ana; first_pass=True",
        "sk-learn-compatible-estimators task-1234567890abcdefghijklm hf_hub_download_with_retries",
        "docker run -u 1000:1000 -p 8080:80 image; mysql -P 3306 -p; sort -u a.txt",
        "if line == '-----BEGIN PRIVATE KEY-----':\n    parse_the_rest_of_this_block(lines)",
        "-----BEGIN CERTIFICATE-----\n" + "\n".join(KEY_LINES),
        "ASIA,EUROPE\nPASS,FAIL\n5 passed: all\ncompass=north\nbypass: enabled",
    ],
)
def test_ordinary_data_and_code_are_left_alone(text):
    assert mask(text) == text


def test_value_is_secret_by_its_name():
    names = ("db_password", "apiKey", "city", "token")
    assert [is_secret(name, "hunter2") for name in names] == [True, True, False, False]


PIECES = ["password", "=", ": ", "'", '"', "://", "u:", "@h", " ", "\n", "--token", "ghp_", RANDOM, "é", ","]


@settings(derandomize=True, deadline=None, database=None, max_examples=1_000)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_masking_keeps_every_line_break(text):
    assert mask(text).count("\n") == text.count("\n")


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "piece",
    ["password=", "key:'", "://a:", "_", "sk-", "eyJ", "?", "mysql ", "-----END PRIVATE KEY-----", "Aa"],
)
def test_text_that_repeats_the_start_of_a_secret_does_not_hang(piece):
    assert mask("-----BEGIN PRIVATE KEY-----" + piece * (300_000 // len(piece)))
