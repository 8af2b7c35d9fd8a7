//! Turns the standard environment settings into a bucket client.
//!
//! By default, object_store queries the cloud's metadata address when it finds no credentials.
//! Here requests are unsigned instead, unless `AWS_SKIP_SIGNATURE` or `GOOGLE_SKIP_SIGNATURE` is
//! `false`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as GcsKey};
use object_store::{BackoffConfig, ObjectStore, RetryConfig};

use crate::external_account::ExternalAccount;
use crate::runtime::wait;
use crate::transport::BucketTransport;
use crate::{Cloud, Environment, Error, ErrorKind, Policy, Result, check_no_credentials};

/// Rejects the values that object_store would quote in an error or panic on.
pub(crate) fn check_settings(environment: &Environment, cloud: Cloud) -> Result<()> {
    let (endpoints, header_values): (&[&str], &[&str]) = match cloud {
        Cloud::S3 => (
            &["AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"],
            &["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"],
        ),
        Cloud::Gcs => (&["GOOGLE_BASE_URL"], &["GOOGLE_BEARER_TOKEN"]),
    };
    let check = |names: &[&str], is_valid: fn(&str) -> bool, cause: &str| {
        let invalid = names.iter().find(|name| environment.get(name).is_some_and(|v| !is_valid(v)));
        invalid.map_or(Ok(()), |name| Err(Error::new(name, ErrorKind::Invalid(cause.into()))))
    };
    let is_public = |url: &str| check_no_credentials(url).is_ok();
    check(endpoints, is_public, "must be a URL without a user, a password or a query")?;
    let is_printable = |value: &str| !value.contains(char::is_control);
    check(header_values, is_printable, "must not contain a line break or control character")
}

pub(crate) fn build_s3_store(
    bucket: &str,
    environment: &Environment,
    policy: &Policy,
    transport: BucketTransport,
) -> object_store::Result<Arc<dyn ObjectStore>> {
    let mut builder = environment
        .iter_settings("AWS_")
        .fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    let has = |key| builder.get_config_value(&key).is_some();
    let has_credentials = has(S3Key::AccessKeyId)
        || has(S3Key::SecretAccessKey)
        || (has(S3Key::WebIdentityTokenFile) && has(S3Key::RoleArn))
        || has(S3Key::ContainerCredentialsRelativeUri)
        || (has(S3Key::ContainerCredentialsFullUri) && has(S3Key::ContainerAuthorizationTokenFile));
    let is_amazon = !has(S3Key::Endpoint) && !has(S3Key::S3Endpoint);
    if !has_credentials && environment.get("AWS_SKIP_SIGNATURE").is_none() {
        builder = builder.with_skip_signature(true);
    }
    if is_amazon {
        let default_region = builder.get_config_value(&S3Key::Region);
        if let Some(region) = get_region(bucket, default_region.as_deref(), &transport) {
            builder = builder.with_region(region);
        }
    }
    let builder = builder.with_bucket_name(bucket).with_disable_bulk_delete(true);
    Ok(Arc::new(
        builder.with_retry(build_retry_config(policy)).with_http_connector(transport).build()?,
    ))
}

/// A public bucket is seldom in the user's region. S3 reports its region without credentials.
fn get_region(
    bucket: &str,
    default_region: Option<&str>,
    transport: &BucketTransport,
) -> Option<String> {
    let url =
        format!("https://s3.{}.amazonaws.com/{bucket}", default_region.unwrap_or("us-east-1"));
    let response = wait(async { transport.reads.head(url).send().await }).ok()?;
    let region = response.headers().get("x-amz-bucket-region")?.to_str().ok()?;
    region.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-').then(|| region.to_owned())
}

pub(crate) fn build_gcs_store(
    bucket: &str,
    environment: &Environment,
    policy: &Policy,
    transport: BucketTransport,
) -> object_store::Result<Arc<dyn ObjectStore>> {
    let mut builder = environment
        .iter_settings("GOOGLE_")
        .fold(GoogleCloudStorageBuilder::new(), |builder, (key, value)| {
            builder.with_config(key, value)
        });
    let has = |key| builder.get_config_value(&key).is_some();
    let (home, login) = match cfg!(windows) {
        true => ("APPDATA", "gcloud/application_default_credentials.json"),
        false => ("HOME", ".config/gcloud/application_default_credentials.json"),
    };
    let has_explicit_credentials = has(GcsKey::ServiceAccount)
        || has(GcsKey::ServiceAccountKey)
        || environment.get("GOOGLE_BEARER_TOKEN").is_some();
    let login_file = environment.get(home).map(|home| Path::new(home).join(login));
    let default_file = builder.get_config_value(&GcsKey::ApplicationCredentials).map(PathBuf::from);
    let default_file = default_file.or(login_file.filter(|path| path.exists()));
    let is_anonymous = match environment.get("GOOGLE_SKIP_SIGNATURE") {
        Some(_) => builder.get_config_value(&GcsKey::SkipSignature).is_some_and(|it| is_true(&it)),
        None => !has_explicit_credentials && default_file.is_none(),
    };
    if is_anonymous {
        // Some calls fetch a token even if signing is disabled, so one must be set. It also
        // keeps object_store from reading a credentials file.
        builder = builder.with_skip_signature(true).with_config(GcsKey::BearerToken, "");
    } else if let Some(path) = default_file.filter(|_| !has_explicit_credentials)
        && let Some(account) = ExternalAccount::read(&path, &transport, policy)?
    {
        builder = builder.with_credentials(Arc::new(account));
    }
    let builder = builder.with_bucket_name(bucket);
    Ok(Arc::new(
        builder.with_retry(build_retry_config(policy)).with_http_connector(transport).build()?,
    ))
}

/// As object_store parses a boolean setting.
fn is_true(value: &str) -> bool {
    ["1", "true", "on", "yes", "y"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn build_retry_config(policy: &Policy) -> RetryConfig {
    RetryConfig {
        backoff: BackoffConfig {
            init_backoff: policy.initial_backoff,
            max_backoff: policy.max_backoff,
            base: 2.0,
        },
        max_retries: policy.retries as usize,
        // The clock starts with the request, so a limit would stop a long download from resuming.
        retry_timeout: std::time::Duration::MAX,
    }
}
