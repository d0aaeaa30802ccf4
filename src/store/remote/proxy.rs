//! Which proxy a request goes through, by curl's rules.
//!
//! ureq has rules of its own: it takes one proxy for every scheme, and reads `NO_PROXY` otherwise.

use std::fmt;
use std::net::IpAddr;

use url::{Host, Url};

use super::{Failure, Variables};

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// It prints without its password.
pub(super) struct Proxy {
    /// With a port.
    pub url: Url,
    variable: &'static str,
}

impl Proxy {
    pub fn choose(target: &Url, variables: Variables) -> Result<Option<Self>, Failure> {
        let first = |names: &[&'static str]| {
            let mut set = names
                .iter()
                .filter_map(|name| Some((*name, variables(name)?)));
            set.next()
        };
        // Never `HTTP_PROXY`: under CGI, a request's `Proxy` header sets it.
        let names: &[_] = match target.scheme() {
            "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
            _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
        };
        let exempt = first(&["no_proxy", "NO_PROXY"]);
        let is_exempt = exempt.is_some_and(|(_, list)| is_listed(target, &list));
        let Some((variable, text)) = first(names).filter(|_| !is_exempt) else {
            return Ok(None);
        };
        let url = parse(&text).ok_or_else(|| {
            Failure::setup(format!(
                "{variable} is not a proxy's address: expected [SCHEME://][USER:PASSWORD@]HOST[:PORT], \
                 with any `/`, `?`, `#` or `@` in the password percent-encoded"
            ))
        })?;
        Ok(Some(Self { url, variable }))
    }

    /// Whether it takes the requests for `target` as they are, rather than through a tunnel.
    pub fn forwards(&self, target: &Url) -> bool {
        target.scheme() == "http" && self.url.scheme().starts_with("http")
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = &self.url[url::Position::BeforeHost..url::Position::AfterPort];
        let (scheme, variable) = (self.url.scheme(), self.variable);
        write!(f, "the proxy {scheme}://{place}, from {variable}")
    }
}

fn parse(text: &str) -> Option<Url> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let mut url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
    let is_plain = url[url::Position::BeforePath..]
        .trim_matches('/')
        .is_empty();
    // `Url` forgets a port that is its scheme's own, so the text is asked.
    let names_port = Url::parse(&format!("any://{rest}")).ok()?.port().is_some();
    if !names_port && url.scheme() != "https" {
        url.set_port(Some(1080)).ok()?;
    }
    (is_plain && url.has_host() && SCHEMES.contains(&url.scheme())).then_some(url)
}

/// A name stands for its subdomains too, and an address may have a prefix length.
fn is_listed(target: &Url, list: &str) -> bool {
    let is_target = |item: &str| match target.host() {
        Some(Host::Domain(name)) => {
            let domain = item.trim_matches('.').to_ascii_lowercase();
            let start = name.trim_end_matches('.').strip_suffix(&domain);
            start.is_some_and(|start| start.is_empty() || start.ends_with('.'))
        }
        Some(Host::Ipv4(address)) => is_in_network(address.into(), item) == Some(true),
        Some(Host::Ipv6(address)) => is_in_network(address.into(), item) == Some(true),
        None => false,
    };
    list == "*" || list.split([',', ' ', '\t']).any(is_target)
}

fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (base, length) = match network.split_once('/') {
        Some((base, length)) => (base, Some(length.parse::<u32>().ok()?)),
        None => (network, None),
    };
    let (shared, width) = match (address, base.parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    // To curl, a length of 0 is none.
    Some(shared >= length.filter(|length| *length > 0).unwrap_or(width))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(target: &str, set: &[(&str, &str)]) -> Result<Option<Proxy>, Failure> {
        let variables = |name: &str| Some(set.iter().find(|own| own.0 == name)?.1.to_owned());
        Proxy::choose(&target.parse().unwrap(), &variables)
    }

    #[test]
    fn the_scheme_picks_the_variable_and_lower_case_wins() {
        let all = [
            "HTTP_PROXY",
            "ALL_PROXY",
            "all_proxy",
            "HTTPS_PROXY",
            "https_proxy",
            "http_proxy",
        ];
        let all = all.map(|name| (name, "p.test"));
        let chosen = |target| {
            [1, 2, 3, 4, 5, 6].map(|count| {
                let proxy = choose(target, &all[..count]).unwrap();
                proxy.map_or("", |proxy| proxy.variable)
            })
        };
        assert_eq!(
            chosen("http://a.test"),
            [
                "",
                "ALL_PROXY",
                "all_proxy",
                "all_proxy",
                "all_proxy",
                "http_proxy"
            ]
        );
        assert_eq!(
            chosen("https://a.test"),
            [
                "",
                "ALL_PROXY",
                "all_proxy",
                "HTTPS_PROXY",
                "https_proxy",
                "https_proxy"
            ]
        );
    }

    #[test]
    fn no_proxy_lists_domains_and_networks() {
        for (host, list, is_direct) in [
            ("a.corp.test", "*", true),
            ("a.corp.test", "corp.test", true),
            ("a.corp.test:81", "x.test, .CORP.test", true),
            ("corp.test", ".corp.test", true),
            ("a.corp.test.", "x.test corp.test.", true),
            ("acorp.test", "corp.test", false),
            ("a.corp.test", "*.corp.test", false),
            ("a.corp.test", "x.test,*", false),
            ("a.corp.test:81", "corp.test:81", false),
            ("a.corp.test", ",.,", false),
            ("127.1.2.3", "127.1.2.3", true),
            ("127.1.2.3", "127.1.0.0/16", true),
            ("127.1.2.3", "127.1.0.0/23", false),
            ("127.1.2.3", "127.1.2.3/33", false),
            ("127.1.2.3", "0.0.0.0/0", false),
            ("127.1.2.3", "2.3", false),
            ("127.0.0.1", "localhost", false),
            ("[::1]", "::1", true),
            ("[::1]", "::/64", true),
            ("[::1]", "127.0.0.0/8", false),
        ] {
            let set = [("all_proxy", "p.test"), ("NO_PROXY", list)];
            let proxy = choose(&format!("http://{host}"), &set).unwrap();
            assert_eq!(proxy.is_none(), is_direct, "{host} in {list}");
        }
    }

    #[test]
    fn addresses_take_curls_defaults_and_print_no_password() {
        let shown = |text| match choose("http://a.test", &[("http_proxy", text)]) {
            Ok(proxy) => proxy.unwrap().to_string(),
            Err(failure) => failure.to_string(),
        };
        for (text, words) in [
            ("u:hunter2@p.test:3128", "http://p.test:3128,"),
            ("http://p.test/", "http://p.test:1080,"),
            ("p.test:80", "http://p.test,"),
            ("HTTPS://p.test", "https://p.test,"),
            ("socks5h://hunter2@p.test", "socks5h://p.test:1080,"),
            ("http://u:12/hunter2@p.test", "http_proxy is not"),
            ("ftp://u:hunter2@p.test", "http_proxy is not"),
        ] {
            let shown = shown(text);
            assert!(
                shown.contains(words) && !shown.contains("hunter2"),
                "{shown}"
            );
        }
    }
}
