//! The project's service, started on a loopback port that nothing else holds.

use std::fs::{File, TryLockError};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ureq::http::{Request, Response, Uri};
use ureq::{Agent, Body};

use super::runner::RunningCommand;
use super::{Checks, outcome};
use crate::logs;
use crate::model::{Endpoint, Level, brief};
use crate::platform::files::user_id;

/// Kenaz's dashboard listens here, and Forseti posts to it.
const KENAZ_PORT: u16 = 18080;
const HEALTHY_WITHIN: Duration = Duration::from_secs(30);
/// How long to wait for another verification to finish with the port.
const TURN_WITHIN: Duration = Duration::from_secs(120);
const ASK_EVERY: Duration = Duration::from_millis(100);
/// A server that binds `localhost` may get either.
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Dropping it shuts it down, and only then frees the port for the next verification.
pub struct Service {
    _command: RunningCommand,
    _turn: Option<File>,
    pub address: SocketAddr,
    pub startup: Duration,
}

pub enum ServiceStart {
    Up(Service),
    /// Which port.
    PortTaken(String),
    Failed {
        why: String,
        exit_code: i32,
    },
}

pub fn failed_to_start(tool: &str, why: &str, exit_code: i32) -> Level {
    outcome::failed(tool, Some(exit_code), format!("service failed to start: {why}"))
}

impl<'a> Checks<'a> {
    pub(super) fn port_taken(&mut self, port: String) -> Level {
        let level = outcome::hindered(format!("{port} is taken"));
        if !self.verdict.port_conflicts.contains(&port) {
            self.verdict.port_conflicts.push(port);
        }
        level
    }

    pub(super) fn start_command(&self) -> Option<&'a [String]> {
        self.job.commands.start.as_deref().filter(|command| !command.is_empty())
    }

    pub(super) fn start_service(&self, command: &[String]) -> Result<ServiceStart> {
        let named = || self.job.endpoints.iter().find_map(loopback_port);
        let taken = |port| Ok(ServiceStart::PortTaken(format!("port {port}")));
        let (port, turn) = match self.job.commands.port.or_else(named) {
            None | Some(0) => (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port(), None),
            Some(KENAZ_PORT) => return taken(KENAZ_PORT),
            Some(port) => match self.take_turn(port)? {
                Some(turn) if listening(port).is_none() => (port, Some(turn)),
                _ => return taken(port),
            },
        };

        let log = self.log("level2_service");
        let command: Vec<String> = command.iter().map(|word| word.replace("{port}", &port.to_string())).collect();
        let variables = [("PORT", port.to_string()), ("HOST", Ipv4Addr::LOCALHOST.to_string())];
        let (mut started, since) = (self.runner.start(&command, &variables, &log)?, Instant::now());
        let mut trouble = format!("nothing listens on port {port}; if it uses another, set `port` under [verify]");
        while let Some(left) = HEALTHY_WITHIN.checked_sub(since.elapsed()) {
            // A command may start the service in the background and end well.
            if let Some(ending) = started.ending()?.filter(|it| !it.succeeded() || started.processes().is_empty()) {
                let said = logs::tail(&log, 40).to_lowercase();
                if said.contains("address already in use") || said.contains("addrinuse") {
                    return Ok(ServiceStart::PortTaken("the service's port".into()));
                }
                return Ok(ServiceStart::Failed {
                    why: ending.explain(&log),
                    exit_code: ending.code().unwrap_or(1).max(1),
                });
            }
            match listening(port).map(|address| (address, self.health(address, left))) {
                Some((address, Ok(()))) => {
                    return Ok(ServiceStart::Up(Service {
                        _command: started,
                        _turn: turn,
                        address,
                        startup: since.elapsed(),
                    }));
                }
                Some((_, Err(error))) => trouble = format!("{error:#}"),
                None => {}
            }
            self.runner.pause(ASK_EVERY)?;
        }
        Ok(ServiceStart::Failed {
            why: format!("not healthy within {}: {trouble}", brief(HEALTHY_WITHIN)),
            exit_code: 124,
        })
    }

    /// Verifications that share a port take turns, so that none probes another's service.
    fn take_turn(&self, port: u16) -> Result<Option<File>> {
        let name = format!("swarmdeck-{}-port-{port}.lock", user_id());
        let path = std::env::temp_dir().join(name);
        let lock = File::options().create(true).append(true).open(&path);
        let (lock, since) = (lock.with_context(|| format!("cannot open {}", path.display()))?, Instant::now());
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(lock)),
                Err(TryLockError::WouldBlock) if since.elapsed() > TURN_WITHIN => return Ok(None),
                Err(TryLockError::WouldBlock) => self.runner.pause(ASK_EVERY)?,
                Err(error) => return Err(error).with_context(|| format!("cannot lock {}", path.display())),
            }
        }
    }

    /// A configured path must answer 2xx. Without one, any answer but a server error shows that it is up.
    fn health(&self, address: SocketAddr, limit: Duration) -> Result<()> {
        let configured = self.job.commands.health.as_deref();
        let endpoint = Endpoint { path: configured.unwrap_or("/health").into(), ..Endpoint::default() };
        let status = request(address, &endpoint, limit.min(Duration::from_secs(5)))?.status();
        let healthy = if configured.is_some() { status.is_success() } else { !status.is_server_error() };
        anyhow::ensure!(healthy, "{} answers {}", endpoint.path, status.as_u16());
        Ok(())
    }
}

fn listening(port: u16) -> Option<SocketAddr> {
    let answers = |address: &SocketAddr| TcpStream::connect_timeout(address, Duration::from_secs(1)).is_ok();
    LOOPBACK.map(|host| SocketAddr::new(host, port)).into_iter().find(answers)
}

/// The port in an endpoint such as `http://localhost:3000/orders`.
fn loopback_port(endpoint: &Endpoint) -> Option<u16> {
    let uri: Uri = endpoint.path.parse().ok()?;
    if matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")) { uri.port_u16() } else { None }
}

/// The path and query of an endpoint. A host in it is dropped, since only our own service is ever asked.
pub fn target(endpoint: &Endpoint) -> String {
    let path = match endpoint.path.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?'])) {
        Some((_, rest)) => rest.find(['/', '?']).map_or("", |at| &rest[at..]),
        None => &endpoint.path,
    };
    format!("/{}", path.trim_start_matches('/'))
}

pub fn method(endpoint: &Endpoint) -> &str {
    if endpoint.method.is_empty() { "GET" } else { &endpoint.method }
}

/// A client that talks only to the address that it is given.
pub fn client(limit: Duration) -> Agent {
    let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(limit)).build().into()
}

pub fn request(address: SocketAddr, endpoint: &Endpoint, limit: Duration) -> Result<Response<Body>> {
    let encode = |byte: u8| {
        let is_plain = byte.is_ascii_graphic() && !b"\"<>`".contains(&byte);
        if is_plain { char::from(byte).to_string() } else { format!("%{byte:02X}") }
    };
    let path: String = target(endpoint).bytes().map(encode).collect();
    let request = Request::builder().method(method(endpoint)).uri(format!("http://{address}{path}"));
    Ok(match (&endpoint.body, method(endpoint)) {
        (Some(body), _) => {
            client(limit).run(request.header("Content-Type", "application/json").body(body.as_str())?)?
        }
        (None, "POST" | "PUT" | "PATCH") => client(limit).run(request.body("")?)?,
        (None, _) => client(limit).run(request.body(())?)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_never_chooses_the_host() {
        for (written, asked) in [
            ("orders?next=http://a/b", "/orders?next=http://a/b"),
            ("https://shop.invalid:8443/orders?a=1", "/orders?a=1"),
            ("//shop.invalid/orders", "/shop.invalid/orders"),
            ("@shop.invalid", "/@shop.invalid"),
            ("http://shop.invalid", "/"),
        ] {
            let endpoint = Endpoint { path: written.into(), ..Endpoint::default() };
            assert_eq!((target(&endpoint).as_str(), loopback_port(&endpoint)), (asked, None));
        }
    }
}
