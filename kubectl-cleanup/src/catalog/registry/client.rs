//! Speaks to one repository of a registry, with Docker's credentials.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use http::header::{ACCEPT, WWW_AUTHENTICATE};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Error, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Reference, RegistryOperation};

use super::{Address, digest, login};
use crate::support::failure::Failure;
use crate::support::http::USER_AGENT;

/// For a connection, for a manifest, and between two parts of a file.
const PATIENCE: Duration = Duration::from_secs(30);
/// What registries themselves accept.
const MAX_MANIFEST_BYTES: usize = 4 << 20;
/// An image or an index is accepted too, so that the error can say what it is.
const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Https,
    PlainHttp,
}

pub struct Client {
    client: oci_client::Client,
    /// For what the other would do unchecked: read a manifest of any size, and log in anywhere.
    http: reqwest::Client,
    transport: Transport,
    reference: Reference,
    credentials: RegistryAuth,
}

impl Client {
    pub fn new(Address(reference): &Address, transport: Transport) -> Result<Self> {
        let config = ClientConfig {
            protocol: match transport {
                Transport::Https => ClientProtocol::Https,
                Transport::PlainHttp => ClientProtocol::Http,
            },
            connect_timeout: Some(PATIENCE),
            read_timeout: Some(PATIENCE),
            user_agent: USER_AGENT,
            ..ClientConfig::default()
        };
        let http = crate::support::http::client().timeout(PATIENCE);
        let http = http.https_only(transport == Transport::Https).build()?;
        let (reference, credentials) = (reference.clone(), login::find(reference.registry())?);
        Ok(Self { client: config.try_into()?, http, transport, reference, credentials })
    }

    pub async fn manifest(&self) -> Result<Vec<u8>> {
        let answer = tokio::time::timeout(PATIENCE, self.fetch_manifest()).await;
        let manifest =
            answer.context("the registry does not answer")?.map_err(|it| self.explain(it))?;
        let is_asked_for = self.reference.digest().is_none_or(|asked| asked == digest(&manifest));
        ensure!(is_asked_for, "the registry gave a manifest with another digest");
        Ok(manifest)
    }

    pub async fn blob(&self, layer: &OciDescriptor) -> Result<Vec<u8>> {
        let stream = self.client.pull_blob_stream(&self.reference, layer).await;
        let (mut stream, mut bytes) = (stream.map_err(|it| self.explain(it))?.stream, Vec::new());
        while let Some(chunk) = stream.try_next().await.context("its download failed")? {
            bytes.extend_from_slice(&chunk);
            ensure!(bytes.len() as i64 <= layer.size, "it is larger than its manifest says");
        }
        ensure!(digest(&bytes) == layer.digest, "the registry gave a file with another digest");
        Ok(bytes)
    }

    pub async fn push(&self, manifest: Vec<u8>, blobs: [Vec<u8>; 2]) -> Result<()> {
        let push = async {
            self.log_in(RegistryOperation::Push).await?;
            for blob in blobs {
                let digest = digest(&blob);
                self.client.push_blob(&self.reference, blob, &digest).await?;
            }
            let media_type = http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            self.client.push_manifest_raw(&self.reference, manifest, media_type).await
        };
        Ok(push.await.map(drop).map_err(|it| self.explain(it))?)
    }

    async fn fetch_manifest(&self) -> Result<Vec<u8>, Error> {
        let reference = &self.reference;
        let version = reference.digest().or(reference.tag()).unwrap_or("latest");
        let url = self.url(&format!("{}/manifests/{version}", reference.repository()));
        let request = self.http.get(&url).header(ACCEPT, MANIFEST_TYPES.join(", "));
        let request = match self.log_in(RegistryOperation::Pull).await? {
            RegistryAuth::Bearer(token) => request.bearer_auth(token),
            RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
            RegistryAuth::Anonymous => request,
        };
        let (mut response, mut bytes) = (request.send().await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_MANIFEST_BYTES {
                return Err(refusal("its manifest is larger than 4 MiB"));
            }
        }
        match (response.status().as_u16(), serde_json::from_slice(&bytes)) {
            (200, _) => Ok(bytes),
            (401, _) => Err(Error::UnauthorizedError { url }),
            (_, Ok(envelope)) => Err(Error::RegistryError { envelope, url }),
            (code, Err(_)) => Err(Error::ServerError { code, url, message: String::new() }),
        }
    }

    /// Gives what the registry wants with each request.
    async fn log_in(&self, operation: RegistryOperation) -> Result<RegistryAuth, Error> {
        let greeting = self.http.get(self.url("")).send().await?;
        let challenge = greeting.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
        let challenge = challenge.unwrap_or_default().to_lowercase().replace('"', "");
        if self.transport == Transport::Https
            && challenge.contains("bearer")
            && challenge.contains("realm=http:")
        {
            return Err(refusal("the registry asks for a login over plain HTTP"));
        }
        Ok(match self.client.auth(&self.reference, &self.credentials, operation).await? {
            Some(token) => RegistryAuth::Bearer(token),
            None if challenge.is_empty() => RegistryAuth::Anonymous,
            None => self.credentials.clone(),
        })
    }

    fn url(&self, path: &str) -> String {
        let scheme = if self.transport == Transport::Https { "https" } else { "http" };
        format!("{scheme}://{}/v2/{path}", self.reference.resolve_registry())
    }

    fn explain(&self, error: Error) -> Failure {
        let registry = self.reference.registry();
        let refused = |why: &str| {
            Failure::new(format!("the registry refuses{why}"))
                .hint(format!("log in with `docker login {registry}` or `oras login {registry}`"))
        };
        match error {
            Error::UnauthorizedError { .. }
            | Error::AuthenticationFailure(_)
            | Error::ServerError { code: 401 | 403, .. } => match self.credentials {
                RegistryAuth::Anonymous => refused(" without a login"),
                _ => refused(" this login"),
            },
            Error::RegistryError { ref envelope, .. }
                if let Some(first) = envelope.errors.first() =>
            {
                match first.code {
                    OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown => {
                        Failure::new("the registry does not have it")
                    }
                    OciErrorCode::Denied => refused(&format!(": {}", first.message)),
                    _ => Failure::new(format!("the registry says: {}", first.message)),
                }
            }
            Error::RequestError(error) => {
                let error = anyhow::Error::from(error);
                let cause = error.root_cause().to_string();
                let failure = Failure::new(format!("cannot reach {registry}: {cause}"));
                if cause.contains("InvalidContentType") {
                    failure.hint("if it has no TLS, pass `--plain-http` to `policy push`, `pull` or `install`")
                } else if cause.contains("UnknownIssuer") {
                    failure.hint("name its certificate authority's file in SSL_CERT_FILE")
                } else {
                    failure
                }
            }
            Error::GenericError(Some(why)) => Failure::new(why),
            error => Failure::new(error),
        }
    }
}

fn refusal(why: &str) -> Error {
    Error::GenericError(Some(why.to_owned()))
}
