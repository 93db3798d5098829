//! The login that Docker's configuration has for a registry.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use docker_credential::{CredentialRetrievalError as NoCredential, DockerCredential};
use oci_client::secrets::RegistryAuth;
use serde_json::{Map, Value};

use crate::files::documents;

pub fn find(registry: &str) -> Result<RegistryAuth> {
    let folder = env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|it| it.join("config.json")).filter(|path| path.exists()) else {
        return Ok(RegistryAuth::Anonymous);
    };
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    look_up(&path, server).with_context(|| format!("cannot get the login from {}", path.display()))
}

fn look_up(path: &Path, server: &str) -> Result<RegistryAuth> {
    let document = documents::read_documents(path)?.pop();
    let mut config: Map<_, _> =
        document.map(serde_json::from_value).transpose()?.unwrap_or_default();
    // To Docker, an empty store is none, and a store overrides the logins in the file.
    let has_store =
        config.get("credsStore").and_then(Value::as_str).is_some_and(|it| !it.is_empty());
    config.remove(if has_store { "auths" } else { "credsStore" });
    let config = Value::from(config);
    match docker_credential::get_credential_from_reader(config.to_string().as_bytes(), server) {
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
        Err(NoCredential::HelperCommunicationError) => {
            let helper = config["credHelpers"][server].as_str().or(config["credsStore"].as_str());
            bail!(
                "cannot run the credential helper `docker-credential-{}`",
                helper.unwrap_or_default()
            )
        }
        Err(error) => Err(error.into()),
    }
}
