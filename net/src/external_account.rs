//! Google's workload identity federation, whose credentials files object_store cannot read.
//!
//! A token of another identity provider, such as GitHub Actions, is exchanged for one of Google's,
//! and that perhaps for a service account's: <https://google.aip.dev/auth/4117>.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, fs};

use futures::lock::Mutex;
use object_store::gcp::GcpCredential;
use object_store::{CredentialProvider, Error, Result};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Policy;
use crate::error::{RETRYABLE_STATUSES, format_root_cause};
use crate::transport::BucketTransport;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// The lifetime that is requested for a service account's token, and assumed for any other.
const TOKEN_LIFETIME_SECONDS: u64 = 3600;

#[derive(Deserialize)]
struct Configuration {
    audience: String,
    subject_token_type: String,
    token_url: String,
    service_account_impersonation_url: Option<String>,
    credential_source: CredentialSource,
}

#[derive(Deserialize)]
struct CredentialSource {
    file: Option<PathBuf>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    format: TokenFormat,
    /// Set for AWS, whose `url` does not give a token.
    environment_id: Option<String>,
}

#[derive(Default, Deserialize)]
struct TokenFormat {
    /// Set if the token is a field of a JSON object.
    subject_token_field_name: Option<String>,
}

pub(crate) struct ExternalAccount {
    configuration: Configuration,
    client: Client,
    policy: Policy,
    /// With the time at which to renew it.
    token: Mutex<Option<(Arc<GcpCredential>, Instant)>>,
}

/// No `cause` may quote a file or a response, since those hold secrets.
fn create_error(cause: String) -> Error {
    Error::Generic { store: "GCS", source: cause.into() }
}

impl ExternalAccount {
    /// Returns `None` unless the file at `path` has the type `external_account`.
    pub fn read(path: &Path, transport: &BucketTransport, policy: &Policy) -> Result<Option<Self>> {
        let json = fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Some(json) = json.filter(|json: &Value| json["type"] == "external_account") else {
            return Ok(None);
        };
        let is_supported = |Configuration { credential_source: source, .. }: &Configuration| {
            source.environment_id.is_none() && (source.file.is_some() || source.url.is_some())
        };
        let Some(configuration) = serde_json::from_value(json).ok().filter(is_supported) else {
            return Err(create_error(format!(
                "{} is not an external account with a file or a URL as its credential_source; set \
                 GOOGLE_BEARER_TOKEN, or GOOGLE_SKIP_SIGNATURE=true for a public bucket",
                path.display()
            )));
        };
        let (client, policy) = (transport.reads.clone(), *policy);
        Ok(Some(ExternalAccount { configuration, client, policy, token: Mutex::new(None) }))
    }

    /// Returns the response's body. `step` names the request in an error.
    async fn send(
        &self,
        step: &str,
        create_request: impl Fn() -> RequestBuilder,
    ) -> Result<String> {
        let mut failure_count = 0;
        loop {
            let response =
                async { create_request().send().await?.error_for_status()?.text().await };
            let error = match response.await {
                Ok(body) => return Ok(body),
                Err(error) => error.without_url(),
            };
            let is_transient =
                error.status().is_none_or(|status| RETRYABLE_STATUSES.contains(&status.as_u16()));
            if !is_transient || failure_count == self.policy.retries {
                return Err(create_error(format!("{step} failed: {}", format_root_cause(&error))));
            }
            tokio::time::sleep(self.policy.get_backoff(failure_count)).await;
            failure_count += 1;
        }
    }

    async fn fetch_subject_token(&self) -> Result<String> {
        let CredentialSource { file, url, headers, format, .. } =
            &self.configuration.credential_source;
        let create_request = || {
            let request = self.client.get(url.as_deref().unwrap_or_default());
            headers.iter().fold(request, |request, (name, value)| request.header(name, value))
        };
        let text = match file {
            Some(path) => fs::read_to_string(path).map_err(|cause| {
                create_error(format!("cannot read {}: {cause}", path.display()))
            })?,
            None => self.send("the request for an identity token", create_request).await?,
        };
        match &format.subject_token_field_name {
            Some(name) => get_text_field(&parse_json(&text), name),
            None => Ok(text.trim().to_owned()),
        }
    }

    /// Returns an access token and its lifetime in seconds.
    async fn fetch_access_token(&self) -> Result<(String, u64)> {
        let configuration = &self.configuration;
        let post = |url: &str, body: &Value| {
            self.client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string())
        };
        let subject_token = self.fetch_subject_token().await?;
        let body = json!({
            "grantType": "urn:ietf:params:oauth:grant-type:token-exchange",
            "requestedTokenType": "urn:ietf:params:oauth:token-type:access_token",
            "audience": configuration.audience,
            "scope": SCOPE,
            "subjectTokenType": configuration.subject_token_type,
            "subjectToken": subject_token,
        });
        let response = self.send("the token exchange", || post(&configuration.token_url, &body));
        let response = parse_json(&response.await?);
        let token = get_text_field(&response, "access_token")?;
        let Some(url) = &configuration.service_account_impersonation_url else {
            let lifetime = response["expires_in"].as_u64().unwrap_or(TOKEN_LIFETIME_SECONDS);
            return Ok((token, lifetime.min(TOKEN_LIFETIME_SECONDS)));
        };
        let body = json!({ "scope": [SCOPE], "lifetime": format!("{TOKEN_LIFETIME_SECONDS}s") });
        let create_request = || post(url, &body).bearer_auth(&token);
        let response = self.send("the service account's impersonation", create_request).await?;
        Ok((get_text_field(&parse_json(&response), "accessToken")?, TOKEN_LIFETIME_SECONDS))
    }
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// object_store panics on a token that is not a valid header value.
fn get_text_field(json: &Value, name: &str) -> Result<String> {
    let text = json[name].as_str().filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic()));
    text.map(str::to_owned).ok_or_else(|| create_error(format!("a token response lacks {name}")))
}

#[async_trait::async_trait]
impl CredentialProvider for ExternalAccount {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> Result<Arc<GcpCredential>> {
        let mut cached = self.token.lock().await;
        if let Some((token, _)) = cached.as_ref().filter(|(_, renewal)| Instant::now() < *renewal) {
            return Ok(token.clone());
        }
        let (bearer, lifetime) = self.fetch_access_token().await?;
        let renewal = Instant::now() + Duration::from_secs(lifetime / 2);
        Ok(cached.insert((Arc::new(GcpCredential { bearer }), renewal)).0.clone())
    }
}

impl fmt::Debug for ExternalAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ExternalAccount")
    }
}
