//! Our CEL beside the API server's, which is asked through a ValidatingAdmissionPolicy.

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

/// One a line. After `?` we may answer with an error where the server has a value, and after `+`
/// with a value where it has an error.
const EXPRESSIONS: &str = include_str!("expressions.cel");

#[derive(Debug, PartialEq)]
enum Answer {
    Is(bool),
    Error,
}

#[test]
fn an_expression_is_never_true_here_and_false_in_the_api_server() {
    let lines = EXPRESSIONS.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    let lines: Vec<_> = lines.collect();
    assert!(lines.len() >= 300);
    let conditions = lines.iter().enumerate().map(|(number, line)| {
        format!("object.metadata.name == 'e{number}' && ({})", line.trim_start_matches(['?', '+']))
    });
    let conditions: Vec<_> = conditions.collect();
    let answers = theirs(&conditions).into_iter().zip(ours(&conditions));

    let differences = lines.iter().zip(answers).filter(|(line, (theirs, (ours, _)))| {
        let is_excused = (line.starts_with('?') && *ours == Answer::Error)
            || (line.starts_with('+') && *theirs == Answer::Error);
        theirs != ours && !is_excused
    });
    let differences =
        differences.map(|(line, (theirs, ours))| format!("{line}: {theirs:?}, and here {ours:?}"));
    assert_eq!(differences.collect::<Vec<_>>().join("\n"), "");
}

fn subject(namespace: &str, name: &str) -> Value {
    let data = json!({"month": "5M", "year": "1y", "minutes": "5min", "spaced": "1h 5m", "empty": "",
        "bad": "(", "word": "x"});
    labelled(merged(config_map(namespace, name), json!({"data": data})), json!({"app": "web"}))
}

fn theirs(conditions: &[String]) -> Vec<Answer> {
    let (cluster, ns) = (Cluster::shared(), config_maps(&[]));
    let group = "admissionregistration.k8s.io/v1";
    let conditions = conditions.iter().cloned().chain(["object.metadata.name == 'ready'".into()]);
    let validations =
        conditions.map(|it| json!({"expression": format!("!({it})"), "message": "it holds"}));
    let mut validations: Vec<_> = validations.collect();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": ns}});
    let policy = |validations: &[Value]| {
        json!({"apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": ns},
            "spec": {"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}, "validations": validations}})
    };
    // The server finds some errors as it compiles, and names those expressions by their number.
    let trial = format!("/apis/{group}/validatingadmissionpolicies?dryRun=All");
    let complaint = cluster.request("POST", &trial, &policy(&validations)).body;
    let complaint = String::from_utf8(complaint).unwrap();
    for (number, validation) in validations.iter_mut().enumerate() {
        if complaint.contains(&format!("spec.validations[{number}]")) {
            *validation = json!({"expression": format!("object.metadata.name != 'e{number}'")});
        }
    }
    cluster.create(&policy(&validations));
    cluster.create(&json!({"apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": ns},
        "spec": {"policyName": ns, "validationActions": ["Deny"]}}));
    let ask = |name: &str| {
        let path = format!("/api/v1/namespaces/{ns}/configmaps?dryRun=All");
        match cluster.request("POST", &path, &subject(&ns, name)) {
            created if created.status == 201 => Answer::Is(false),
            refusal if String::from_utf8_lossy(&refusal.body).contains("request: it holds") => {
                Answer::Is(true)
            }
            _ => Answer::Error,
        }
    };
    eventually("the policy applies", || ask("ready") == Answer::Is(true));
    (0..validations.len() - 1).map(|number| ask(&format!("e{number}"))).collect()
}

/// Each with the reason that was given.
fn ours(conditions: &[String]) -> Vec<(Answer, String)> {
    let cli = Cli::without_kubeconfig();
    let unless =
        Vec::from_iter(conditions.iter().map(|it| json!({"if": it, "because": "it holds"})));
    cli.write(
        "rule.yaml",
        json!({"rule": "a", "delete": "cm", "when": "true", "unless": unless}).to_string(),
    );
    let names = Vec::from_iter((0..conditions.len()).map(|number| format!("e{number}")));
    cli.write(
        "objects.json",
        String::from_iter(names.iter().map(|it| subject("a", it).to_string())),
    );
    let out = cli.run("./rule.yaml -f objects.json -o json --show-kept").succeeds();
    let (report, planned) = (out.json(), out.names("planned"));
    let answer = |name: &String| {
        let kept = report["kept"].as_array().unwrap().iter().find(|it| it["name"] == **name);
        let reason = kept.map_or("", |it| it["reason"].as_str().unwrap()).to_owned();
        match &*reason {
            "it holds" => (Answer::Is(true), reason),
            _ if planned.contains(name) => (Answer::Is(false), reason),
            _ => (Answer::Error, reason),
        }
    };
    names.iter().map(answer).collect()
}
