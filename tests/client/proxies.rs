//! Proxies, and servers under a path.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use e2e::{Cli, Cluster, Kubeconfig, When, json};

use crate::client::scene::Scene;

const FAR_AWAY: &str = "https://api.cluster.invalid:6443";

/// A forward proxy that connects every client to one cluster, whatever it asks for.
struct Tunnel {
    url: String,
    /// What each client asked for.
    targets: Receiver<String>,
}

type Handshake = fn(&mut TcpStream) -> io::Result<String>;

impl Tunnel {
    fn start(cluster: &Cluster, scheme: &str, handshake: Handshake) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let address = cluster.url().trim_start_matches("https://").to_owned();
        let (sender, targets) = mpsc::channel();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let Ok(target) = handshake(&mut client) else { continue };
                let _ = sender.send(target);
                let server = TcpStream::connect(&address).unwrap();
                carry(client.try_clone().unwrap(), server.try_clone().unwrap());
                carry(server, client);
            }
        });
        Self { url, targets }
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
}

fn http_connect(client: &mut TcpStream) -> io::Result<String> {
    let lines = BufReader::new(&*client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(head.join("\n"))
}

fn socks5(client: &mut TcpStream) -> io::Result<String> {
    const NO_AUTHENTICATION: [u8; 2] = [5, 0];
    const CONNECTED: [u8; 10] = [5, 0, 0, 1, 127, 0, 0, 1, 0, 0];
    for reply in [&NO_AUTHENTICATION[..], &CONNECTED] {
        if client.read(&mut [0; 512])? > 0 {
            client.write_all(reply)?;
        }
    }
    Ok("socks5".into())
}

/// The binary, with a server whose name only a tunnel can resolve.
pub fn far_away(cluster: &Cluster) -> Cli {
    let mut config = Kubeconfig::new().context("test", &cluster.admin().at(FAR_AWAY));
    let entry = &mut config.0["clusters"][0]["cluster"];
    entry["proxy-url"] = json!(Tunnel::start(cluster, "http", http_connect).url);
    entry["tls-server-name"] = json!("localhost");
    config.cli()
}

#[test]
fn the_kubeconfigs_proxy_url_is_used() {
    for (scheme, handshake) in [("http", http_connect as Handshake), ("socks5", socks5)] {
        let scene = Scene::new(1);
        let tunnel = Tunnel::start(scene.cluster, scheme, handshake);
        let mut config = Kubeconfig::new().context("test", &scene.cluster.admin());
        config.0["clusters"][0]["cluster"]["proxy-url"] = json!(tunnel.url);
        // As in kubectl, NO_PROXY is about the variables alone.
        config.cli().command(scene.command("--yes")).env("NO_PROXY", "127.0.0.1").run().succeeds();
        assert!(tunnel.targets.try_recv().is_ok(), "the {scheme} proxy was not used");
        assert_eq!(scene.left(), 0);
    }
}

#[test]
fn https_proxy_is_used_except_for_loopback() {
    let scene = Scene::new(1);
    let tunnel = Tunnel::start(scene.cluster, "http", http_connect);
    let (address, far) = (tunnel.url.trim_start_matches("http://"), format!("--server {FAR_AWAY}"));
    let plan = |flags: &str, proxy: &str, no_proxy: &str| {
        let flags = format!("--dry-run {flags} --tls-server-name localhost");
        let run = scene.cluster.cli().command(scene.command(&flags));
        let run = run.env("HTTPS_PROXY", proxy).env("NO_PROXY", no_proxy).run();
        (run, tunnel.targets.try_iter().last().unwrap_or_default())
    };

    let (run, asked) = plan("", &tunnel.url, "");
    run.succeeds().has_steps("planned", scene.names());
    assert_eq!(asked, "");
    for (proxy, no_proxy) in [(&*tunnel.url, ""), (address, ""), (address, "other.invalid,")] {
        let (run, asked) = plan(&far, proxy, no_proxy);
        run.succeeds().has_steps("planned", scene.names());
        assert!(asked.starts_with("CONNECT api.cluster.invalid:6443 "), "{asked}");
    }
    let (_, asked) = plan(&far, &format!("me:s%40fe@{address}"), "");
    assert!(asked.contains("Basic bWU6c0BmZQ=="), "{asked}");
}

#[test]
fn a_path_in_the_server_url_leads_every_request() {
    for path in ["/k8s/clusters/c-1", "/k8s/clusters/c-1/"] {
        let scene = Scene::new(1);
        let proxy = &scene.proxy;
        proxy.route(path, scene.cluster);
        proxy.admin().at(proxy.url() + path).cli().run(scene.command("--yes")).succeeds();
        assert_eq!(proxy.count(When::under(path)), proxy.count(When::any()));
        assert_eq!(scene.left(), 0);
    }
}
