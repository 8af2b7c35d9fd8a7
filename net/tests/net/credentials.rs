use daybook_net::{Address, Bucket, Environment};
use daybook_testkit::{Fault, FileServer};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bucket::open;
use crate::{create_test_policy, serve};

/// A bucket and Google's token services, all on one loopback server.
struct Fixture {
    server: FileServer,
    directory: TempDir,
}

impl Fixture {
    fn new() -> Fixture {
        let (server, directory) = serve("b/f", b"abc");
        server.put("identity", r#"{"value": "identity-hunter2"}"#);
        server.put("exchange", r#"{"access_token": "federated-hunter2", "expires_in": 3599}"#);
        server.put("impersonate", r#"{"accessToken": "service-hunter2"}"#);
        Fixture { server, directory }
    }

    /// As GitHub Actions writes it.
    fn build_account(&self) -> Value {
        json!({
            "type": "external_account",
            "audience": "pool",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": self.server.url("exchange"),
            "credential_source": {
                "url": self.server.url("identity"),
                "headers": { "Authorization": "Bearer runner-hunter2" },
                "format": { "type": "json", "subject_token_field_name": "value" },
            },
        })
    }

    fn build_variables(&self, account: &Value) -> Vec<(&'static str, String)> {
        self.server.put("account.json", account.to_string());
        let path = self.directory.path().join("account.json").display().to_string();
        let base_url = self.server.url("").trim_end_matches('/').to_owned();
        vec![("GOOGLE_BASE_URL", base_url), ("GOOGLE_APPLICATION_CREDENTIALS", path)]
    }

    /// Reads twice, and returns the path and the `Authorization` of each request.
    fn log_reads(&self, variables: Vec<(&str, String)>) -> Vec<String> {
        self.server.clear_log();
        let bucket = open("gs://b", variables);
        (0..2).for_each(|_| assert_eq!(bucket.get_range("f", 0..3).unwrap(), b"abc"));
        let requests = self.server.requests().into_iter();
        let describe = |path: &str, token: Option<&String>| {
            token.map_or(path.to_owned(), |token| format!("{path} {token}"))
        };
        requests.map(|it| describe(&it.path, it.headers.get("authorization"))).collect()
    }
}

#[test]
fn external_account_exchanges_its_token_once() {
    let fixture = Fixture::new();
    let mut account = fixture.build_account();
    let read = "b/f Bearer federated-hunter2";
    assert_eq!(
        fixture.log_reads(fixture.build_variables(&account)),
        ["identity Bearer runner-hunter2", "exchange", read, read]
    );

    account["service_account_impersonation_url"] = fixture.server.url("impersonate").into();
    account["credential_source"] = json!({ "file": fixture.directory.path().join("identity") });
    fixture.server.inject_fault("exchange", 1, Fault::Status(503));
    let read = "b/f Bearer service-hunter2";
    assert_eq!(
        fixture.log_reads(fixture.build_variables(&account)),
        ["exchange", "exchange", "impersonate Bearer federated-hunter2", read, read]
    );
}

#[test]
fn failed_token_exchange_is_reported_without_secrets() {
    let fixture = Fixture::new();
    let bucket = open("gs://b", fixture.build_variables(&fixture.build_account()));
    for status in [200, 400] {
        fixture.server.inject_fault("exchange", 1, Fault::Page(status, "identity-hunter2".into()));
        let error = bucket.get_range("f", 0..3).unwrap_err().to_string();
        assert!(error.contains("token") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn anonymous_read_ignores_an_unsupported_credentials_file() {
    let fixture = Fixture::new();
    let mut account = fixture.build_account();
    account["credential_source"] = json!({ "executable": { "command": "print-token" } });
    let mut variables = fixture.build_variables(&account);
    let (address, environment) =
        (Address::parse("gs://b").unwrap(), variables.iter().cloned().collect());
    let error = Bucket::open_with(&address, &environment, &create_test_policy()).err().unwrap();
    assert!(error.to_string().contains("GOOGLE_SKIP_SIGNATURE=true"), "{error}");
    variables.push(("GOOGLE_SKIP_SIGNATURE", "true".into()));
    assert_eq!(fixture.log_reads(variables), ["b/f", "b/f"]);
}

#[test]
fn worker_takes_only_the_signing_settings_that_it_lacks() {
    let coordinator = Environment::from_iter([
        ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ("AWS_SKIP_SIGNATURE", "false"),
        ("GOOGLE_SKIP_SIGNATURE", "false"),
    ]);
    let settings = coordinator.list_signing_settings();
    assert!(!format!("{settings:?}").contains("hunter2"));
    let worker = Environment::from_iter([("AWS_SKIP_SIGNATURE", "true")]).with_defaults(settings);
    let values = Vec::from_iter(worker.list_signing_settings().into_iter().map(|(_, value)| value));
    assert_eq!(values, ["true", "false"]);
}
