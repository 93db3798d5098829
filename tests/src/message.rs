//! HTTP requests and responses, as the Kubernetes API sees them.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Value, json};

/// A request that reached a [`Proxy`](crate::Proxy).
#[derive(Debug, Clone)]
pub struct Request {
    pub time: Instant,
    pub method: String,
    /// `list`, `watch`, `get`, `create`, `update`, `patch` or `delete`; or `discover` for a path
    /// that names no resource.
    pub verb: &'static str,
    /// The path, without the query.
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// The headers, named in lower case. Repeats are joined by a line feed.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    /// The plural that the path names. Like the next two, it is empty if there is none.
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl Request {
    pub(crate) fn new(method: &str, target: &str, headers: BTreeMap<String, String>) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let [namespace, resource, name] = addressed(path).map(String::from);
        let verb = match method {
            "POST" => "create",
            "PUT" => "update",
            "PATCH" => "patch",
            "DELETE" => "delete",
            _ if resource.is_empty() => "discover",
            _ if query.get("watch").is_some_and(|value| value == "true" || value == "1") => "watch",
            _ if name.is_empty() => "list",
            _ => "get",
        };
        let (time, method, path) = (Instant::now(), method.to_owned(), path.to_owned());
        Self { time, method, verb, path, query, headers, body: vec![], resource, namespace, name }
    }

    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.resource.starts_with("selfsubject")
    }

    /// A header's value, or nothing. The name is in lower case.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// A query parameter's value, or nothing.
    pub fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The path with the query.
    pub fn target(&self) -> String {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) }
    }
}

/// The namespace, resource and name in a path, whatever prefix or gateway comes before them.
fn addressed(path: &str) -> [&str; 3] {
    let path = path.rfind("/proxy/api").map_or(path, |gateway| &path[gateway..]);
    let segments: Vec<_> = path.split('/').skip_while(|s| !matches!(*s, "api" | "apis")).collect();
    let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = segments.as_slice() else {
        return [""; 3];
    };
    match *rest {
        ["namespaces", namespace, resource] => [namespace, resource, ""],
        ["namespaces", namespace, resource, name, ..] => [namespace, resource, name],
        [resource] => ["", resource, ""],
        [resource, name, ..] => ["", resource, name],
        [] => [""; 3],
    }
}

/// A whole response.
#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    /// The headers, named in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: BTreeMap::new(), body: body.into() }
            .header("content-type", content_type)
    }

    pub fn of_json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// A failure in the API server's own format, with the reason that goes with the code.
    pub fn failure(code: u16, message: &str) -> Self {
        let reason = match code {
            400 => "BadRequest",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            409 => "Conflict",
            410 => "Expired",
            422 => "Invalid",
            429 => "TooManyRequests",
            503 => "ServiceUnavailable",
            504 => "Timeout",
            _ => "InternalError",
        };
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": code, "reason": reason, "message": message,
        });
        Self::of_json(code, &status)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_lowercase(), value.to_owned());
        self
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Changes a JSON body.
    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        if let Ok(mut body) = serde_json::from_slice(&self.body) {
            change(&mut body);
            self.body = body.to_string().into();
        }
    }
}
