//! Runs a credential plugin. kube would too, but keeps the expiry to itself and runs it again
//! and again during a token's last minute.

use std::io::{ErrorKind, IsTerminal};
use std::process::{Command, Stdio};

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use crate::support::failure::Failure;

const HINT: &str = "see whether kubectl can use this context";

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issued {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

/// No error quotes the plugin's arguments or its output, which may hold a credential.
pub fn run(plugin: &ExecConfig) -> Result<Issued, Failure> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let failure = |what: &str| Failure::new(format!("the plugin `{program}` {what}")).hint(HINT);
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
        return Err(failure("has `interactiveMode: Always`, and standard input is not a terminal"));
    }
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten();
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| match (error.kind(), &plugin.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => failure("is not installed").hint(hint.trim()),
            (ErrorKind::NotFound, None) => failure("is not installed"),
            _ => failure(&format!("cannot be run: {error}")),
        })?;
    if !output.status.success() {
        return Err(failure(&format!("ended with {}", output.status)));
    }
    let printed = serde_saphyr::from_slice(&output.stdout).ok();
    printed
        .map(|ExecCredential { status }| status)
        .filter(|issued| issued.token.is_some() || issued.client_certificate_data.is_some())
        .ok_or_else(|| failure("printed no credentials"))
}
