//! Tells the user what to try after a request has failed.

use super::connection::Connection;
use super::credentials::OIDC_HINT;
use super::error::HttpError;
use crate::model::ApiType;
use crate::model::source::{Cause, ReadError};
use crate::support::failure::Failure;

const WEBHOOK_HINT: &str = "if that webhook is left from something that is gone, \
    `kubectl cleanup dangling validatingwebhookconfigurations,mutatingwebhookconfigurations -A` finds it";

impl Connection {
    /// Adds what to try after failing to `verb` objects of a type.
    pub(super) fn explain(&self, error: &HttpError, verb: &str, of: Option<&ApiType>) -> Failure {
        let server = &self.endpoint.server;
        let hint = match (error, error.code(), of) {
            _ if error.to_string().contains("failed calling webhook") => WEBHOOK_HINT.to_owned(),
            (_, Some(401), _) if self.uses_oidc => OIDC_HINT.to_owned(),
            (_, Some(401), _) => format!("log in again, or check the credentials for {server}"),
            (HttpError::Refused(refusal), Some(403), _)
                if !refusal.message.contains(" cannot ") && verb != "list" =>
            {
                return Failure::new(error);
            }
            (_, Some(403), Some(of)) => format!(
                "this needs the verb `{verb}` on `{of}`; `kubectl cleanup policy rbac` prints the roles of a run"
            ),
            (_, Some(404), Some(of)) if !of.group().is_empty() => format!(
                "{server} does not serve `{of}` at {}: the system behind `{}` seems not to be installed there",
                of.api_version,
                of.group()
            ),
            (HttpError::TimedOut(_), ..) => {
                format!("if {server} is only slow, raise `--request-timeout`")
            }
            (HttpError::Unreachable(_) | HttpError::Unintelligible, ..) | (_, Some(404), _) => {
                let context =
                    self.endpoint.context.as_ref().map(|name| format!(" (context `{name}`)"));
                format!(
                    "check that {server}{} is the right API server, and is up",
                    context.unwrap_or_default()
                )
            }
            _ => return Failure::new(error),
        };
        Failure::new(error).hint(hint)
    }

    pub(super) fn read_error(
        &self,
        error: &HttpError,
        verb: &str,
        what: &str,
        of: Option<&ApiType>,
    ) -> ReadError {
        let cause = match error.code() {
            _ if matches!(error, HttpError::Crowded) => Cause::Forbidden,
            _ if matches!(error, HttpError::SnapshotLost(_)) => Cause::Expired,
            Some(403 | 405) => Cause::Forbidden,
            Some(404) => Cause::NotServed,
            Some(410) => Cause::Expired,
            _ => Cause::Unavailable,
        };
        cause.with(self.explain(error, verb, of).during(format!("cannot {verb} {what}")))
    }
}
