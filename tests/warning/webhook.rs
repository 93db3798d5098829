//! `--webhook`, against a listener on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use e2e::*;
use parking_lot::Mutex;

use crate::warning::scene::*;

const SECRET: &str = "t0ken-in-the-path";

struct Listener {
    url: String,
    /// The head and the body of each request.
    posts: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Listener {
    /// Answers with these statuses in turn, and then with 200. Each answer quotes the URL.
    fn start(statuses: &'static [u16]) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/{SECRET}", socket.local_addr().unwrap());
        let listener = Self { url: url.clone(), posts: Arc::default() };
        let posts = listener.posts.clone();
        std::thread::spawn(move || {
            for (stream, status) in
                socket.incoming().zip(statuses.iter().chain([200].iter().cycle()))
            {
                let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
                while stream.read_line(&mut head).unwrap() > 2 {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                let mut body = vec![0; length.unwrap().parse().unwrap()];
                stream.read_exact(&mut body).unwrap();
                posts.lock().push((head, serde_json::from_slice(&body).unwrap()));
                let answer = format!("HTTP/1.1 {status} X\r\nlocation: {url}\r\n\r\n{url}");
                stream.get_mut().write_all(answer.as_bytes()).unwrap();
            }
        });
        listener
    }

    fn messages(&self) -> Vec<Value> {
        self.posts.lock().iter().map(|(_, body)| body.clone()).collect()
    }
}

#[test]
fn a_run_posts_once_and_its_url_is_written_nowhere() {
    let (scene, hook) = (Scene::new(), Listener::start(&[]));
    scene.annotate(&scene.expired("old"), json!({"team": "<!channel> `*shop*`"}));
    let run = |flags: &str| {
        let run = scene.cli.command(scene.command(&format!("--owner-key team -v 9 {flags}")));
        run.env("KUBECTL_CLEANUP_WEBHOOK", &hook.url).run().succeeds().never_says(SECRET)
    };
    run("--dry-run -o json");
    assert!(hook.messages().is_empty());
    let report = run("--yes -o json").json();

    let [message] = &hook.messages()[..] else { panic!("{:?}", hook.messages()) };
    assert_eq!((&message["run"], &message["steps"]), (&report["run"], &report["steps"]));
    let text = message["text"].as_str().unwrap();
    assert!(text.contains("1 deleted") && text.contains(r#"configmap "old" deleted"#), "{text}");
    assert!(text.contains("owner `&lt;!channel&gt; '*shop*'`"), "{text}");
    assert!(!scene.journals().contains(SECRET));
}

#[test]
fn a_chat_service_gets_only_the_fields_that_it_knows() {
    for (format, fields) in [("text", &["text"][..]), ("teams", &["attachments", "type"])] {
        let (scene, hook) = (Scene::new(), Listener::start(&[]));
        scene.run(&format!("--yes --webhook {} --webhook-format {format}", hook.url)).succeeds();
        let [Value::Object(message)] = &hook.messages()[..] else { panic!("one message") };
        assert!(message.len() == fields.len() && fields.iter().all(|it| message.contains_key(*it)));
        assert!(json!(message).to_string().contains("nothing to do"), "{message:?}");
    }
}

#[test]
fn a_passing_failure_is_retried_and_a_login_is_sent() {
    let (scene, hook) = (Scene::new(), Listener::start(&[503, 429]));
    scene.run(&format!("--yes --webhook {}", hook.url.replace("//", "//me:a%40b@"))).succeeds();
    assert_eq!(hook.messages().len(), 3);
    assert!(hook.posts.lock()[2].0.contains("authorization: Basic bWU6YUBi"));
}

#[test]
fn a_lost_message_is_exit_1_and_undoes_nothing() {
    for (statuses, posts) in [(&[404][..], 1), (&[307], 1), (&[500; 9], 5)] {
        let (scene, hook) = (Scene::new(), Listener::start(statuses));
        let map = scene.expired("old");
        let run = scene.run(&format!("--yes --webhook {}", hook.url)).exits(1).never_says(SECRET);
        run.stderr_has(&format!("cannot post to the webhook: {}", statuses[0]));
        assert_eq!((hook.messages().len(), scene.cluster.exists(&map)), (posts, false));
    }
}

#[test]
fn a_bad_url_changes_nothing() {
    let scene = Scene::new();
    let map = scene.expired("old");
    for url in [format!("ftp://127.0.0.1/{SECRET}"), format!("'a {SECRET}'"), SECRET.to_owned()] {
        scene.run(&format!("--yes --webhook {url}")).exits(2).never_says(SECRET);
    }
    assert!(scene.cluster.is_alive(&map));
}

#[test]
fn a_watch_posts_in_batches_and_what_is_left_when_it_stops() {
    let (scene, hook) = (Scene::new(), Listener::start(&[]));
    (0..30).for_each(|number| drop(scene.expired(&format!("old-{number}"))));
    let mut watch =
        scene.cli.spawn(scene.command(&format!("--watch --yes --webhook {}", hook.url)));
    let steps =
        || hook.messages().iter().map(|it| it["steps"].as_array().unwrap().len()).sum::<usize>();
    eventually("all are told of", || steps() == 30);
    assert!(hook.messages().len() < 5);
    scene.expired("last");
    watch.wait_for_stdout("\"last\" deleted");
    watch.stop(Signal::TERM).succeeds();
    assert_eq!(steps(), 31);
}
