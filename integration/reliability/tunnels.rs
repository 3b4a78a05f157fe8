//! Reaching the cluster through an HTTP or SOCKS proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use super::shop::{RUN, Shop};
use crate::support::{Exec, Proxy};

/// Reads a client's greeting, accepts it, and gives what it asked for.
type Handshake = fn(&mut TcpStream) -> io::Result<String>;

struct Tunnel {
    address: SocketAddr,
    asked: Receiver<String>,
    _cluster: Proxy,
}

impl Tunnel {
    /// Leads to the cluster, whatever is asked for. The kubeconfig now calls that `127.1`, which
    /// is loopback to the system, and a distant host to rules about proxies.
    fn start(shop: &Shop, handshake: Handshake) -> Self {
        let (proxy, mut server) = (shop.proxy(), String::new());
        shop.edit_kubeconfig(|settings| {
            let cluster = &mut settings["clusters"][0]["cluster"];
            server = cluster["server"].as_str().unwrap().replace("https://", "");
            cluster["server"] = json!(format!("https://{}", server.replace("127.0.0.1", "127.1")));
            cluster["tls-server-name"] = json!("127.0.0.1");
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (address, (note, asked)) = (listener.local_addr().unwrap(), channel());
        std::thread::spawn(move || -> io::Result<()> {
            loop {
                let (mut client, _) = listener.accept()?;
                let _ = note.send(handshake(&mut client)?);
                let server = TcpStream::connect(&server)?;
                relay(client.try_clone()?, server.try_clone()?);
                relay(server, client);
            }
        });
        Self {
            address,
            asked,
            _cluster: proxy,
        }
    }

    /// What clients asked for since the last call.
    fn asked(&self) -> String {
        self.asked.try_iter().collect()
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream) {
    std::thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write)
    });
}

fn http_connect(client: &mut TcpStream) -> io::Result<String> {
    let lines = BufReader::new(&*client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(head.join("\n"))
}

fn socks5(client: &mut TcpStream) -> io::Result<String> {
    let mut message = [0; 512];
    client.read_exact(&mut message[..3])?;
    client.write_all(&[5, 0])?;
    let length = client.read(&mut message)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8_lossy(&message[..length]).into_owned())
}

#[test]
fn https_proxy_and_no_proxy_are_followed() {
    let mut shop = Shop::new();
    let tunnel = Tunnel::start(&shop, http_connect);
    shop.env("NO_PROXY", "example.com");
    for proxy in [
        format!("http://{}", tunnel.address),
        tunnel.address.to_string(),
    ] {
        shop.env("HTTPS_PROXY", proxy).devloop(RUN).succeeds();
        assert!(tunnel.asked().starts_with("CONNECT 127.1:"));
    }
    shop.command("delete").env("NO_PROXY", "*").run().succeeds();
    assert_eq!(tunnel.asked(), "");
}

#[test]
fn proxy_url_wins_over_the_environment_and_its_password_stays_hidden() {
    let mut shop = Shop::new();
    let tunnel = Tunnel::start(&shop, http_connect);
    let use_proxy = |shop: &Shop, address: SocketAddr| {
        let url = format!("http://ann:open%20sesame@{address}");
        shop.edit_kubeconfig(|settings| {
            settings["clusters"][0]["cluster"]["proxy-url"] = json!(url)
        });
    };
    use_proxy(&shop, tunnel.address);
    shop.env("NO_PROXY", "*").devloop(RUN).succeeds();
    assert!(tunnel.asked().contains("Basic YW5uOm9wZW4gc2VzYW1l"));

    let dead_end = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = dead_end.local_addr().unwrap();
    std::thread::spawn(move || dead_end.incoming().for_each(drop));
    use_proxy(&shop, address);
    shop.devloop(RUN)
        .fails()
        .says(&format!("through the proxy {address}"))
        .never_says("sesame");
}

#[test]
fn a_socks_proxy_looks_up_the_servers_name() {
    let shop = Shop::new();
    let tunnel = Tunnel::start(&shop, socks5);
    let url = format!("socks5://{}", tunnel.address);
    shop.edit_kubeconfig(|settings| settings["clusters"][0]["cluster"]["proxy-url"] = json!(url));
    shop.devloop(RUN).succeeds();
    assert!(tunnel.asked().contains("127.1"));
}
