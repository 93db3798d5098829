//! The tools that manage an object, by the marks that they leave on it.

use serde_json::Value;

/// What to call the manager, the mark with its name, and the one with its namespace.
const MARKS: [(&str, &str, &str); 6] = [
    ("the Helm release", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"),
    (
        "the Flux Kustomization",
        "kustomize.toolkit.fluxcd.io/name",
        "kustomize.toolkit.fluxcd.io/namespace",
    ),
    ("the Flux HelmRelease", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"),
    ("the Argo CD Application", "argocd.argoproj.io/tracking-id", ""),
    ("the Argo CD Application", "argocd.argoproj.io/instance", ""),
    ("the tool", "app.kubernetes.io/managed-by", ""),
];

/// Then the clients that have written its fields.
pub fn of(metadata: &Value) -> Vec<String> {
    let mark =
        |key: &str| metadata["annotations"][key].as_str().or(metadata["labels"][key].as_str());
    let mut managers = Vec::from_iter(MARKS.iter().filter_map(|(what, name, namespace)| {
        // Argo CD's id goes on with the object's own name.
        let name = mark(name)?.split(':').next()?;
        let place = mark(namespace).map(|it| format!(" in {it}")).unwrap_or_default();
        Some(format!("{what} {name}{place}"))
    }));
    let writes = metadata["managedFields"].as_array().into_iter().flatten();
    let writers = writes.filter(|it| it["subresource"].is_null());
    let writers = writers.filter_map(|it| Some(format!("the client {}", it["manager"].as_str()?)));
    managers.extend(writers);
    managers.dedup();
    managers
}
