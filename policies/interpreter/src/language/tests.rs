use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::serde_json;

use super::lookups::{Index, Resources};
use super::values::{self, Shared};
use super::{Expression, Globals, Scope, clock};

const NOW: &str = "2030-01-10T00:00:00Z";

fn expression(source: &str) -> Expression {
    serde_json::from_value(json!({"source": source, "place": "here"})).unwrap()
}

/// The object is three days old.
fn scope() -> Scope {
    clock::set(NOW.parse().unwrap());
    let object = json!({
        "metadata": {"name": "a", "namespace": "ns", "creationTimestamp": "2030-01-07T00:00:00Z",
            "labels": {"app": "web"}, "lastWriteTime": "2030-01-09T00:00:00Z"},
        "spec": {"ports": [80, 443], "nothing": null, "ratio": 0.5},
    });
    let object = values::parse_object(&object.to_string(), &Default::default()).unwrap();
    let index = Index::new([("80".to_owned(), vec![object.clone()])].into());
    let mut resources = Resources::default();
    let objects = vec![("ns".into(), "a".into(), object.clone())];
    resources.add(("v1".into(), "pods".into()), None, objects.clone());
    resources.add(("v1".into(), "near".into()), Some("ns".into()), objects);
    let names = [("index", Shared::new(index)), ("resource", Shared::new(resources))];
    let variables = [("broken", "object.missing"), ("name", "object.metadata.name")];
    let globals = Globals::new(
        names.map(|(name, value)| (name.to_owned(), value)).into(),
        variables.map(|(name, source)| (name.to_owned(), expression(source))).into(),
    );
    Scope::new(&globals, object, None)
}

#[test]
fn these_are_true() {
    let truths = [
        "object.spec.ports == [80, 443] && [80, 443] == object.spec.ports",
        "{'app': 'web'} == object.metadata.labels && object.metadata.labels in [{'app': 'web'}]",
        "object.spec.ports + [1] == [80, 443, 1] && object.spec.ports.map(p, p)[1] == 443",
        "!has(object.spec.nothing) && object.spec.ratio < 1",
        "object.?spec.ports[?5].orValue(0) == 0 && object.?spec.value().ports[0] == 80",
        "age(object) == duration('3d') && age('2030-01-09T00:00:00Z') == duration('24h')",
        "duration('1w1d') == duration('192h') && duration('-1.5h') + duration('90m') == duration('0')",
        "time.now() == now && now - duration('2d') > timestamp(object.metadata.creationTimestamp)",
        "quantity('1Gi') == quantity('1024Mi') && quantity('500m').add(1) == quantity('1.5')",
        "quantity('1e3').asInteger() == 1000 && quantity('1E').isGreaterThan(quantity('1Pi'))",
        "quantity('0.1n') == quantity('1n') && quantity('-2k').sign() == -1 && quantity('1G') < quantity('1Gi')",
        "['', 'Gi', '1GB', '1.2.3', '1e', '.-5', '1e99'].all(text, !isQuantity(text))",
        "[1, 2, 2].isSorted() && [1, 2].sum() == 3 && [2, 1].min() == 1 && [1, 2].max() == 2",
        "[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].indexOf(3) == -1",
        "[1, 2].last().value() == 2 && ![].first().hasValue()",
        "sets.contains([1, 2], [2]) && !sets.intersects([1], [2]) && sets.equivalent([1, 1], [1])",
        "'pr-12'.matches('^pr-\\\\d+$') && 'a1b22'.find('[0-9]+') == '1' && 'a1b22'.findAll('[0-9]+') == ['1', '22']",
        "'A,b'.lowerAscii().split(',').join('-') == 'a-b'",
        "size(index[80]) == 1 && index['81'] == [] && '80' in index && !('81' in index)",
        "index[?80].hasValue() && !index[?81].hasValue() && !index.?a.hasValue() && !has(index.a)",
        "index[?81].orValue([]) == [] && size(index[?80].value()) == 1",
        "[object.spec.ports, [1]].flatten() == [80, 443, 1] && [object].map(o, o.spec.ports).flatten()[0] == 80",
        "object.?spec.ports.value().reverse() == [443, 80] && object.spec.ports.sortBy(p, -p)[0] == 443",
        "age(lastWrite(object)) == duration('1d')",
        "object.metadata.creationTimestamp < '2031' && object.metadata.creationTimestamp > '2030-01-06'",
        "cel.bind(p, object.spec.ports, p[0] < p[1]) && ['10.1'].all(ip, ip.startsWith('10.'))",
        "resource.get('v1', 'near', 'a').spec.ratio == 0.5 && size(resource.list('v1', 'near').items) == 1",
        "resource.list('v1', 'near', {'app': 'db'}).items == []",
        "variables.name == 'a' && (true || variables.broken)",
        "resource.Get('v1', 'pods', 'ns', 'a').spec.ports[0] == 80",
        "size(resource.List('v1', 'pods', '').items) == 1 && resource.List('v1', 'pods', 'x').items == []",
        "size(resource.List('v1', 'pods', 'ns', {'app': 'web'}).items) == 1",
        "resource.List('v1', 'pods', 'ns', {'app': 'db'}).items == []",
    ];
    for source in truths {
        assert_eq!(
            scope().holds(&expression(source)).map_err(|it| format!("{it:#}")),
            Ok(true),
            "{source}"
        );
    }
}

#[test]
fn these_are_errors_rather_than_false() {
    let cases = [
        ("object.status.phase == 'Failed'", "no such key: status"),
        ("object.metadata.name", "must be a boolean"),
        ("duration('1h7x') > duration('0')", "is not like"),
        ("duration('5M') > duration('0')", "is not like"),
        ("object.metadata.creationTimestamp < '30d'", "`30d` is not a date"),
        ("'1m' < object.metadata.creationTimestamp", "`1m` is not a date"),
        ("lastWrite(object.spec) < now", "it needs an object"),
        ("resource.list('v1', 'near', 'ns').items == []", "must be a map"),
        ("age(object.spec) > duration('1h')", "no creation time"),
        ("age(object) > 5", "Duration with int"),
        ("index[object.?spec.nothing] == []", "a key must be"),
        ("has(variables.broken)", "variables.broken: no such key"),
        ("namespaceObject == null", "Namespace was not found"),
        ("has(resource.Get('v1', 'pods', 'ns', 'b').spec)", "not found"),
        ("'a'.matches('(')", "`(`"),
    ];
    for (source, expected) in cases {
        let error = format!("{:#}", scope().holds(&expression(source)).expect_err(source));
        assert!(error.starts_with("here: ") && error.contains(expected), "{source}: {error}");
    }
}

#[test]
fn the_next_change_is_when_the_sides_of_a_comparison_meet() {
    let day = 86_400;
    let cases = [
        ("age(object) > duration('7d')", Some(4 * day)),
        ("duration('4d') > age(object)", Some(day)),
        ("age(object) > duration('3d')", Some(0)),
        ("age(object) > duration('1d')", None),
        (
            "timestamp(object.metadata.creationTimestamp) < time.now() - duration('5d')",
            Some(2 * day),
        ),
        ("[object].exists(o, age(o) >= duration('4d') || age(o) >= duration('9d'))", Some(day)),
        ("duration('1s') < duration('2s')", None),
        ("now.getHours() < 6", Some(60)),
        ("[age(object)].max() > duration('7d')", Some(60)),
    ];
    for (source, expected) in cases {
        scope().holds(&expression(source)).unwrap();
        let now: Timestamp = NOW.parse().unwrap();
        let wait = clock::next_change().map(|time| time.duration_since(now).as_secs());
        assert_eq!(wait, expected, "{source}");
    }
}

#[test]
fn values_read_well_in_a_sentence() {
    let cases = [
        ("duration('1w')", "7d"),
        ("duration('26h5m')", "1d2h"),
        ("duration('0')", "0s"),
        ("object.spec.ports", "[80, 443]"),
        ("{'b': 1, 'a': 'x'}", r#"{"a": "x", "b": 1}"#),
        ("object.?metadata.name", "a"),
        ("now", NOW),
    ];
    for (source, expected) in cases {
        assert_eq!(scope().evaluate(&expression(source), values::show_briefly).unwrap(), expected);
    }
}
