//! Speaks to one repository of a registry, with Docker's credentials.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use docker_credential::{CredentialRetrievalError as NoCredential, DockerCredential};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Error, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Reference, RegistryOperation};

use super::{Address, digest};
use crate::files::documents;
use crate::support::failure::Failure;

/// For a connection, for a manifest, and between two parts of a file.
const PATIENCE: Duration = Duration::from_secs(30);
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
    reference: Reference,
    credentials: RegistryAuth,
}

impl Client {
    pub fn new(Address(reference): &Address, transport: Transport) -> Result<Self> {
        // The HTTP client takes the process's provider. It fails only if there is one already.
        #[allow(deprecated, reason = "ring is the provider that clusters are reached with too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = ClientConfig {
            protocol: match transport {
                Transport::Https => ClientProtocol::Https,
                Transport::PlainHttp => ClientProtocol::Http,
            },
            connect_timeout: Some(PATIENCE),
            read_timeout: Some(PATIENCE),
            user_agent: concat!("kubectl-cleanup/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        let credentials = credentials(reference.registry())?;
        Ok(Self { client: config.try_into()?, reference: reference.clone(), credentials })
    }

    pub async fn manifest(&self) -> Result<Vec<u8>> {
        let pull = async {
            self.log_in(RegistryOperation::Pull).await?;
            self.client.pull_manifest_raw(&self.reference, &self.credentials, &MANIFEST_TYPES).await
        };
        let answer = tokio::time::timeout(PATIENCE, pull).await;
        let (manifest, _) =
            answer.context("the registry does not answer")?.map_err(|it| self.explain(it))?;
        let is_asked_for = self.reference.digest().is_none_or(|asked| asked == digest(&manifest));
        ensure!(is_asked_for, "the registry gave a manifest with another digest");
        Ok(manifest.into())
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

    async fn log_in(&self, operation: RegistryOperation) -> Result<(), Error> {
        self.client.auth(&self.reference, &self.credentials, operation).await.map(drop)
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
            error => Failure::new(error),
        }
    }
}

fn credentials(registry: &str) -> Result<RegistryAuth> {
    let folder = env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|it| it.join("config.json")).filter(|path| path.exists()) else {
        return Ok(RegistryAuth::Anonymous);
    };
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let config = documents::read_text(&path)?;
    match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        // The client cannot exchange an identity token, and a public policy needs none.
        Ok(DockerCredential::IdentityToken(_)) | Err(NoCredential::NoCredentialConfigured) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(NoCredential::HelperFailure { stdout, .. })
            if stdout.contains("credentials not found") =>
        {
            Ok(RegistryAuth::Anonymous)
        }
        Err(error) => {
            Err(error).with_context(|| format!("cannot get the login from {}", path.display()))
        }
    }
}
