use super::*;

const HEAD: &str = "rule: tidy\ndelete: pods\n";
const KYVERNO: &str = "apiVersion: policies.kyverno.io/v1alpha1\nkind: DeletingPolicy\n\
    metadata: {name: 7.days}\nspec:\n  matchConstraints:\n    resourceRules:\n    \
    - {apiGroups: [''], apiVersions: [v1], resources: [secrets]}\n";

/// The message and the hint.
fn refusal(text: &str) -> String {
    let error = Rule::parse("r.yaml", text.as_bytes()).err().unwrap_or_else(|| panic!("{text}"));
    let Failure { message, hint } = error.into();
    format!("{message} / {}", hint.unwrap_or_default())
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    let cases = [
        ("whn: true", "r.yaml:3:1: unknown field `whn`"),
        ("when: true\nwhen: false", "r.yaml:4:1:"),
        ("when: object.a = 1", "r.yaml:3:16: syntax error"),
        ("when: 'object.a == ''x'' && objct.b'", "r.yaml:3:29: nothing is called `objct`"),
        ("when: >-\n  true &&\n    'é'.startWith('a')", "r.yaml:5:"),
        ("when: |\n  true &&\n  (false ||)", "r.yaml:5:12: syntax error"),
        ("when: \"\\\"a\\\".sise() > 0\"", "did you mean `size`?"),
        ("when: 1 + 1", "r.yaml:3:7: the result must be a boolean, and this is a number"),
        ("when: object.?a", "this is an optional"),
        ("when: object.?a != 'b'", "an optional never equals"),
        ("when: object.?a != null", "never null"),
        ("when: \"!(object.?a in ['b'])\"", "an optional never equals"),
        ("when: age(object) != 5", "a duration never equals a number"),
        ("when: age(object) > duration('7 dys')", "r.yaml:3:30: expected a duration"),
        ("when: age(object) > duration('5M')", "r.yaml:3:30: expected a duration"),
        ("when: cel.bind(1, 2, true)", "needs a name"),
        ("when: !has(object.a)", "single quotes"),
        ("when: ! has(object.a)", "single quotes"),
        ("when: !object.a && true", "single quotes"),
        ("when:\u{a0}true", "non-breaking space"),
        ("when:", "r.yaml:3:"),
        ("when: ' '", "the expression is empty"),
        ("when: true\nselector:", "r.yaml:4:"),
        ("when: true\nolderThan:", "r.yaml:4:"),
        ("when: true\nkeepNewest:", "r.yaml:4:"),
        ("selector: a b", "r.yaml:3:11:"),
        ("olderThan: 7", "r.yaml:3:12: expected a duration"),
        ("", "has no `when`"),
        ("when: true\nreason: a ${object.b", "r.yaml:4:11: this `${` has no `}`"),
        ("when: true\nreason: ${'}'} ${params.x}", "r.yaml:4:25: no parameter `x`"),
        ("when: params.max-age\nparameters: {max-age: {type: bool}}", "params[\"max-age\"]"),
        ("when: true\nparameters: {a: {type: integer, default: x}}", "is not of the type integer"),
        ("when: true\nread: {object: {type: pods}}", "`object` is taken"),
        ("when: p.exists(x, true)\nread: {p: {type: pods, by: object.a}}", "give the index a key"),
        ("when: has(s[0].data)\nread: {s: {type: secret}}", "r.yaml:3:16: a rule never sees"),
        ("when: has(object.metadata.managedFields)", "never sees"),
        ("when: \"'kapp.k14s.io/original' in object.metadata.annotations\"", "never sees"),
        ("when: true\nvariables: [{name: a, expression: variables.a}]", "no variable `a`"),
        ("keepNewest: {count: object.a}", "nothing is called `object` here"),
        ("when: object.a.all(k, v, true)", "wrong arguments"),
        ("when: true\n---\nrule: b", "several documents"),
    ];
    for (rest, expected) in cases {
        let refusal = refusal(&format!("{HEAD}{rest}\n"));
        assert!(refusal.contains(expected), "{rest}\n{refusal}");
    }
}

#[test]
fn what_kyverno_can_do_and_a_rule_cannot_is_refused_by_name() {
    let condition =
        |it: &str| format!("{KYVERNO}  conditions:\n  - {{name: a, expression: \"{it}\"}}");
    let namespaced = |it: &str| condition(it).replace("kind: ", "kind: Namespaced");
    let cases = [
        (condition("http.Get('u').ok"), "`http` is not supported"),
        (condition("globalContext.Get('a', '').ok"), "`globalContext` is not supported"),
        (condition("image.GetMetadata('a').ok"), "`image` is not supported"),
        (condition("resource.Post('v1', 'a', {}).ok"), "`resource.Post` is not supported"),
        (condition("resource.List('v1', object.a, '').items == []"), "literal"),
        (condition("resource.list('v1', 'pods').items == []"), "a namespace, and"),
        (namespaced("resource.list('v1', 'pods', 'a').items == []"), "no namespace"),
        (namespaced("has(resource.Get('v1', 'pods', 'a', 'b').spec)"), "no namespace"),
        (KYVERNO.replace("['']", "['*']"), "deletes nothing by a resource rule with `*`"),
        (KYVERNO.replace("[v1]", "['*']"), "deletes nothing"),
        (KYVERNO.replace("[secrets]", "[secrets, 'pods/*']"), "with `pods/*`"),
        (condition("has(object.data)"), "Secret's data"),
        (
            format!("{KYVERNO}    objectSelector: {{matchLabel: {{a: b}}}}"),
            "r.yaml:8:22: unknown field",
        ),
        (format!("{KYVERNO}  condition: []"), "unknown field `condition`"),
        (KYVERNO.replace("v1alpha1", "v2"), "is not one of"),
        ("apiVersion: kyverno.io/v2\nkind: ClusterCleanupPolicy".to_owned(), "JMESPath"),
        ("apiVersion: v1\nkind: Pod".to_owned(), "`-f`"),
    ];
    for (text, expected) in cases {
        assert!(refusal(&text).contains(expected), "{text}\n{}", refusal(&text));
    }
    assert_eq!(Rule::parse("", KYVERNO.as_bytes()).unwrap().manifest.name, "kyverno-7-days");
}

#[test]
fn a_rule_is_the_same_however_it_was_saved() {
    let clean = format!("{HEAD}when: >-\n  true &&\n  false\n");
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 4] = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        format!("# mine\n---\n---\n{clean}---\n# the end\n").into(),
        r#"{"rule": "tidy", "delete": ["pods"], "when": "true && false"}"#.into(),
        utf16,
    ];
    for variant in variants {
        assert_eq!(Rule::parse("", &variant).unwrap().parts.when[0].source(), "true && false");
    }
}

#[test]
fn evidence_is_read_in_one_namespace_only_where_that_is_all_that_is_used() {
    let cases = [
        ("object.metadata.namespace", "size(p[object.metadata.namespace]) == 0", true),
        ("object.metadata.name", "size(p[object.metadata.namespace]) == 0", false),
        ("object.metadata.namespace", "size(p[object.metadata.name]) == 0", false),
        ("object.metadata.namespace", "p[object.metadata.namespace] == p['b']", false),
        ("object.metadata.namespace", "size(p[object.metadata.namespace]) == size(p)", false),
        (
            "object.metadata.namespace",
            "object.a.all(object, p[object.metadata.namespace] == [])",
            false,
        ),
    ];
    for (by, when, is_narrowed) in cases {
        let text = format!("{HEAD}read: {{p: {{type: cm, by: {by}}}}}\nwhen: \"{when}\"");
        let scope = Scope { namespace: Some("a"), all_namespaces: false, default: None };
        let rule = Rule::parse("", text.as_bytes()).unwrap();
        let reach = rule.resolve(&Discovery::well_known(), scope).unwrap();
        assert_eq!(reach.evidence[0].2.is_some(), is_narrowed, "{by}, {when}");
    }
}
