//! Kubernetes' IP addresses and ranges: `ip("10.0.0.1")` and `cidr("10.0.0.0/8")`.

use std::net::IpAddr;

use cel::common::types::{CelBool, CelInt, CelString};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use ipnet::IpNet;

use super::values::{is_not_one, opaque};

#[derive(Debug, Clone, PartialEq)]
struct Ip(IpAddr);

#[derive(Debug, Clone, PartialEq)]
struct Cidr(IpNet);

opaque!(Ip, "net.IP");
opaque!(Cidr, "net.CIDR");

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(environment, fn ip: (CelString) -> Result<Ip>)?;
    add_overload!(environment, fn is_ip: (CelString) -> CelBool, name = "isIP")?;
    add_overload!(environment, fn is_canonical: (CelString) -> Result<CelBool>, name = "ip.isCanonical")?;
    add_overload!(environment, fn ip_as_text: (Ip) -> CelString, name = "string")?;
    add_member_overload!(environment, fn family: (Ip) -> CelInt)?;
    add_member_overload!(environment, fn is_unspecified: (Ip) -> CelBool)?;
    add_member_overload!(environment, fn is_loopback: (Ip) -> CelBool)?;
    add_member_overload!(environment, fn is_link_local_multicast: (Ip) -> CelBool)?;
    add_member_overload!(environment, fn is_link_local_unicast: (Ip) -> CelBool)?;
    add_member_overload!(environment, fn is_global_unicast: (Ip) -> CelBool)?;

    add_overload!(environment, fn cidr: (CelString) -> Result<Cidr>)?;
    add_overload!(environment, fn is_cidr: (CelString) -> CelBool, name = "isCIDR")?;
    add_overload!(environment, fn cidr_as_text: (Cidr) -> CelString, name = "string")?;
    add_member_overload!(environment, fn address: (Cidr) -> Ip, name = "ip")?;
    add_member_overload!(environment, fn masked: (Cidr) -> Cidr)?;
    add_member_overload!(environment, fn prefix_length: (Cidr) -> CelInt)?;
    add_member_overload!(environment, fn has_ip: (Cidr, Ip) -> CelBool, name = "containsIP")?;
    add_member_overload!(environment, fn has_ip_text: (Cidr, CelString) -> Result<CelBool>, name = "containsIP")?;
    add_member_overload!(environment, fn has_cidr: (Cidr, Cidr) -> CelBool, name = "containsCIDR")?;
    add_member_overload!(environment, fn has_cidr_text: (Cidr, CelString) -> Result<CelBool>, name = "containsCIDR")
}

/// Kubernetes refuses an IPv4 address that is written as an IPv6 one.
fn parse_ip(text: &str) -> Option<IpAddr> {
    text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address)
}

fn parse_cidr(text: &str) -> Option<IpNet> {
    let (address, digits) = text.split_once('/')?;
    let length = digits.parse().ok().filter(|length: &u8| length.to_string() == digits)?;
    IpNet::new(parse_ip(address)?, length).ok()
}

fn ip(text: &CelString) -> Result<Ip, ExecutionError> {
    parse_ip(text.inner()).map(Ip).ok_or_else(|| is_not_one("ip", text))
}

fn cidr(text: &CelString) -> Result<Cidr, ExecutionError> {
    parse_cidr(text.inner()).map(Cidr).ok_or_else(|| is_not_one("cidr", text))
}

fn is_ip(text: &CelString) -> CelBool {
    parse_ip(text.inner()).is_some().into()
}

fn is_cidr(text: &CelString) -> CelBool {
    parse_cidr(text.inner()).is_some().into()
}

fn is_canonical(text: &CelString) -> Result<CelBool, ExecutionError> {
    Ok((ip(text)?.0.to_string() == text.inner()).into())
}

fn ip_as_text(Ip(address): &Ip) -> CelString<'static> {
    address.to_string().into()
}

fn cidr_as_text(Cidr(range): &Cidr) -> CelString<'static> {
    range.to_string().into()
}

fn family(Ip(address): &Ip) -> CelInt {
    CelInt::from(if address.is_ipv4() { 4 } else { 6 })
}

fn is_unspecified(Ip(address): &Ip) -> CelBool {
    address.is_unspecified().into()
}

fn is_loopback(Ip(address): &Ip) -> CelBool {
    address.is_loopback().into()
}

fn is_link_local_multicast(Ip(address): &Ip) -> CelBool {
    CelBool::from(match address {
        IpAddr::V4(address) => address.octets().starts_with(&[224, 0, 0]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    })
}

fn is_link_local_unicast(Ip(address): &Ip) -> CelBool {
    CelBool::from(match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    })
}

/// As in Go, a private address counts.
fn is_global_unicast(ip @ Ip(address): &Ip) -> CelBool {
    let is_special = address.is_unspecified()
        || address.is_loopback()
        || address.is_multicast()
        || *is_link_local_unicast(ip).inner()
        || matches!(address, IpAddr::V4(address) if address.is_broadcast());
    (!is_special).into()
}

fn address(Cidr(range): &Cidr) -> Ip {
    Ip(range.addr())
}

fn masked(Cidr(range): &Cidr) -> Cidr {
    Cidr(range.trunc())
}

fn prefix_length(Cidr(range): &Cidr) -> CelInt {
    i64::from(range.prefix_len()).into()
}

fn has_ip(Cidr(range): &Cidr, Ip(address): &Ip) -> CelBool {
    range.contains(address).into()
}

fn has_ip_text(range: &Cidr, text: &CelString) -> Result<CelBool, ExecutionError> {
    Ok(has_ip(range, &ip(text)?))
}

fn has_cidr(Cidr(range): &Cidr, Cidr(part): &Cidr) -> CelBool {
    range.contains(part).into()
}

fn has_cidr_text(range: &Cidr, text: &CelString) -> Result<CelBool, ExecutionError> {
    Ok(has_cidr(range, &cidr(text)?))
}
