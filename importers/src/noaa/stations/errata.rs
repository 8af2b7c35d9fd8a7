//! Known errors in NOAA's station lists.

use super::StationId;
use super::metadata::Details;

/// The ISO 3166 codes that are not FIPS codes, each with the FIPS code of its country.
const ISO_TO_FIPS: &str = "\
    AI>AV AT>AU AW>AA BI>BY BJ>BN BS>BF BW>BC BZ>BH CC>CK CL>CI CR>CS CX>KT CZ>EZ DE>GM DK>DA \
    DM>DO DZ>AG EE>EN EH>WI GD>GJ GE>GG GF>FG GN>GV GS>SX GU>GQ GW>PU HN>HO HT>HA IE>EI IL>IS \
    IQ>IZ JP>JA KH>CB KI>KR KM>CN KP>KN KW>KU KY>CJ LB>LE LC>ST LK>CE LR>LI LV>LG ME>MJ MM>BM \
    MW>MI NA>WA OM>MU PF>FP PG>PP PH>RP PN>PC PR>RQ PT>PO PW>PS PY>PA RU>RS SD>SU SJ>SV SK>LO \
    SR>NS TC>TK TF>FS TG>TO TJ>TI TM>TX TR>TU UA>UP VG>VI VN>VM VU>NH XK>KV YE>YM YT>MF ZM>ZA \
    ZW>ZI";

/// Codes that mean different countries in the two systems: the ISO code, the FIPS code of its
/// country, and bounds (south, north, west, east) that exclude the other country.
const AMBIGUOUS_CODES: &[(&str, &str, [f64; 4])] = &[
    ("AQ", "AY", [-90.0, -60.0, -180.0, 180.0]),
    ("AU", "AS", [-70.0, -9.0, 60.0, 170.0]),
    ("AZ", "AJ", [38.0, 42.0, 44.0, 51.0]),
    // Neither system's code: the Azores.
    ("AZ", "PO", [36.0, 40.0, -32.0, -24.0]),
    ("BA", "BK", [42.0, 46.0, 15.0, 20.0]),
    ("BD", "BG", [20.0, 27.0, 88.0, 93.0]),
    ("BG", "BU", [41.0, 45.0, 22.0, 29.0]),
    ("BO", "BL", [-23.0, -9.0, -70.0, -57.0]),
    ("BY", "BO", [51.0, 57.0, 23.0, 33.0]),
    ("CG", "CF", [-5.1, -3.5, 11.0, 13.5]),
    ("CH", "SZ", [45.0, 48.5, 5.0, 11.0]),
    ("CN", "CH", [18.0, 54.0, 73.0, 135.0]),
    ("DO", "DR", [17.0, 20.0, -72.0, -68.0]),
    ("ES", "SP", [27.0, 44.0, -19.0, 5.0]),
    ("GA", "GB", [-4.0, 3.0, 8.0, 15.0]),
    ("GB", "UK", [49.0, 61.0, -9.0, 2.0]),
    ("KR", "KS", [33.0, 39.0, 124.0, 132.0]),
    ("MA", "MO", [27.0, 36.0, -14.0, -1.0]),
    ("MN", "MG", [41.0, 53.0, 87.0, 120.0]),
    ("NE", "NG", [11.0, 24.0, 0.0, 16.0]),
    ("NG", "NI", [4.0, 11.5, 2.0, 15.0]),
    ("NI", "NU", [10.0, 16.0, -88.0, -82.0]),
    ("PA", "PM", [7.0, 10.0, -84.0, -77.0]),
    ("PM", "SB", [46.0, 48.0, -57.0, -56.0]),
    ("RS", "RI", [42.0, 46.5, 18.0, 23.5]),
    ("SE", "SW", [55.0, 70.0, 10.0, 25.0]),
    ("SN", "SG", [12.0, 17.0, -18.0, -11.0]),
    ("SV", "ES", [13.0, 15.0, -91.0, -87.0]),
    ("TL", "TT", [-10.0, -8.0, 124.0, 128.0]),
    ("TN", "TS", [30.0, 38.0, 7.0, 12.0]),
    ("ZA", "SF", [-35.0, -22.0, 16.0, 33.0]),
];

// The stations whose listed coordinate has the wrong sign, by their true hemisphere. Most were found
// by a station of the same name at the mirrored position in another of NOAA's lists, and some by
// the wetterdienst project.
const WESTERN_STATIONS: &str = "\
    03655399999 65443099999 65449099999 69253499999 72786199999 AGE00135039 AGE00147714 \
    AGE00147717 AGUG0060461 AGUG0060517 CMU55-00161 FR000007510 FRE00104044 FRE00104957 \
    FRE00106203 ICM00004102 MOI0000GMMK RSU025594-5 SP000008416 SPE00101035 SPE00101043 \
    SPE00119999 SPE00120008 SPE00120161 SPE00120341 SPE00120584 SPM00008165 SPM00008166 \
    UK000003377 UKE00100808 UKE00105894 UKE00105900 UKE00105915 UKE00105919 UKE00105926 \
    UKE00107650 UKE00156848 UKE00156864 UKE00156884 UKE00156888 UKI0000EGQC UKI0000EGUA \
    UKW00015014 UKW00015018 UKW00015034 UKW00015035 UKW00015041 USL000KNOH1 UV000005501 \
    UV000005503 UVM00065505 UVU00065501 UVU005501-1 VQU55-00084";
const EASTERN_STATIONS: &str =
    "06449499999 17602099999 99999945715 AYI0000NZTB FIU10-00001 USP003254-1";
const SOUTHERN_STATIONS: &str =
    "ASU34-00001 GB000004551 GB000004560 GLUHALLEY-2 GLUHALLEY-3 GLUHALLEY-4 TNU55-00239";
const NORTHERN_STATIONS: &str = "71196599999 74948799999 74949799999";

impl Details {
    /// Replaces an ISO code in `country` with the FIPS code. ISD's list mixes both systems.
    pub(crate) fn correct_country(&mut self) {
        let Some(code) = self.country.as_deref() else { return };
        let mut pairs = ISO_TO_FIPS.as_bytes().chunks("AT>AU ".len());
        let unambiguous = pairs.find(|pair| &pair[..2] == code.as_bytes());
        let find_by_position = || {
            let (latitude, longitude) = self.position?;
            let found = AMBIGUOUS_CODES.iter().find(|&&(iso, _, [south, north, west, east])| {
                iso == code
                    && (south..=north).contains(&latitude)
                    && (west..=east).contains(&longitude)
            });
            found.map(|&(_, fips, _)| fips)
        };
        let unambiguous = unambiguous.and_then(|pair| str::from_utf8(&pair[3..5]).ok());
        if let Some(fips) = unambiguous.or_else(find_by_position) {
            self.country = Some(fips.to_owned());
        }
    }

    /// Sets the signs of `position` if NOAA has them wrong for `station`. It is idempotent, so a
    /// list that NOAA has fixed is unaffected.
    pub(crate) fn correct_position(&mut self, station: StationId) {
        let Some((latitude, longitude)) = &mut self.position else { return };
        for (coordinate, positive_ids, negative_ids) in [
            (latitude, NORTHERN_STATIONS, SOUTHERN_STATIONS),
            (longitude, EASTERN_STATIONS, WESTERN_STATIONS),
        ] {
            let misplaced_ids = if *coordinate > 0.0 { negative_ids } else { positive_ids };
            if misplaced_ids.contains(station.as_str()) {
                *coordinate = -*coordinate;
            }
        }
    }
}
