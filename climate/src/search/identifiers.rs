//! The identifiers that a site keeps across its station ids.

/// The maximum distance between two ids of one site. Identifiers are reused: Munich's WMO number
/// also belongs to a station in Russia.
pub(super) const MAX_SITE_DISTANCE_KM: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Identifier {
    Wban(u32),
    Icao([u8; 4]),
    Wmo(u32),
    Usaf(u32),
}

impl Identifier {
    /// Parses an ICAO code in any letter case, or a WMO number, which may lack its leading zero.
    pub fn parse_code(text: &str) -> Option<Identifier> {
        let code = text.trim().to_ascii_uppercase();
        if !(4..=5).contains(&code.len()) || !code.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            return None;
        }
        let icao = || code.as_bytes().try_into().ok().map(Identifier::Icao);
        code.parse().ok().map(Identifier::Wmo).or_else(icao)
    }
}

/// The identifiers of the station `id`, whose list gives `icao` and `wmo`, most reliable first.
///
/// An ISD id is a USAF number followed by a WBAN number; all nines means absent. A USAF number that
/// ends in 0 is a WMO number times 10. The third character of a GHCN id is the network code, which
/// determines the identifier at its end.
pub(super) fn iter_identifiers(
    id: &str,
    icao: Option<[u8; 4]>,
    wmo: Option<u32>,
) -> impl Iterator<Item = Identifier> + use<> {
    let parse_number = |digits: &str| digits.parse::<u32>().ok();
    let (first, usaf) = match id.as_bytes() {
        _ if id.len() != 11 || !id.is_ascii() => (None, None),
        [_, b'0'..=b'9', ..] => (
            parse_number(&id[6..]).filter(|&wban| wban != 99_999).map(Identifier::Wban),
            parse_number(&id[..6]).filter(|&usaf| usaf != 999_999),
        ),
        [_, _, b'W', ..] => (parse_number(&id[6..]).map(Identifier::Wban), None),
        &[_, _, b'I', .., a, b, c, d] => (Some(Identifier::Icao([a, b, c, d])), None),
        [_, _, b'M', ..] => (parse_number(&id[6..]).map(Identifier::Wmo), None),
        [_, _, b'A', ..] => (parse_number(&id[5..]).map(Identifier::Usaf), None),
        _ => (None, None),
    };
    let wmo = wmo.or(usaf.filter(|usaf| usaf % 10 == 0).map(|usaf| usaf / 10));
    [first, icao.map(Identifier::Icao), wmo.map(Identifier::Wmo), usaf.map(Identifier::Usaf)]
        .into_iter()
        .flatten()
}
