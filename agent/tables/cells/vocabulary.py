"""This module lists what historians and labs call their columns and their statuses, in several languages.

Every word is stored normalised, so look up only text that has been through `normalise`.
"""

import re
import unicodedata


def normalise(text: str) -> str:
    """Strip text of its case, accents, punctuation and any closing remark in brackets."""
    text = re.sub(r"[(\[][^()\[\]]*[)\]]\s*$", "", text) or text
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def _word_set(text: str) -> frozenset[str]:
    return frozenset(map(normalise, text.split()))


def _any_of(text: str) -> re.Pattern[str]:
    """Build a pattern that finds any of these words inside a longer heading."""
    return re.compile("|".join(_word_set(text)))


_TIME_WORDS = "time date zeit datum fecha hora heure czas tijd время дата 时间 日期 時間"
TIME_PATTERN = _any_of(_TIME_WORDS)

# These are the whole headings by which a column is known to play each role.
HEADINGS_BY_ROLE = {
    "time": _word_set(
        f"{_TIME_WORDS} t ts tstamp utc timestamp datetime timestring dateandtime timeutc timestamputc epoch unixtime "
        "zeitstempel uhrzeit fechahora fechayhora data datahora dataora ora horodatage dateheure temps "
        "tiempo tempo sampledat"
    ),
    "tag": _word_set(
        "tag tagname tagid tagindex tagpath name varname variable variablename item itemid point pointname signal "
        "sensor sensorid channel parameter measurement field nodeid messstelle variablenname etiqueta señal nombre "
        "valueid variável nom capteur тег параметр 位号 测点 点名"
    ),
    "value": _word_set(
        "value val varvalue reading valuey floatvalue realvalue wert messwert valor valeur valore значение 值 数值"
    ),
    "quality": _word_set(
        "isgood questionable confidence dataintegrity qc "
        "quality opcquality qualitycode validity status statuscode flag qualität güte calidad estado qualidade qualité "
        "qualità качество 质量"
    ),
    "analysis": _word_set(
        "analysis analysisname analyte test testname component componentname parameter property determination target "
        "analyse prüfung merkmal análisis ensayo parámetro análise ensaio analisi анализ показатель 分析项目 项目"
    ),
    "result": _word_set(
        "result resultvalue value reportedvalue reportedresult formattedentry entry ergebnis wert messwert resultado "
        "valor résultat valeur risultato valore результат значение 结果"
    ),
    "point": _word_set(
        "point samplepoint samplingpoint samplelocation location samplepointid probenahmestelle probenstelle "
        "entnahmestelle messstelle punto puntodemuestreo puntomuestreo ponto pontodeamostragem pointdeprélèvement "
        "точка точкаотбора 取样点 采样点 material stream kiln ofen horno forno"
    ),
    "status": _word_set(
        "status state resultstatus samplestatus teststatus approval approvalstatus validationstatus approved "
        "estado statut état stato статус 状态"
    ),
    "qualifier": _word_set("qualifier resultqualifier prefix resultprefix sign operator vorzeichen"),
    "id": _word_set(
        "id no nr n number index row sample sampleid sampleno samplenumber labid labno batch lot probe probenid "
        "probennummer probennr muestra idmuestra amostra échantillon campione проба номер 样品编号 编号 "
        "retest replicate revision version shift schicht turno"
    ),
    "unit": _word_set("unit units uom engunits einheit unidad unidades unidade unité unità единица едизм 单位"),
    "comment": _word_set(
        "comment comments note notes remark remarks bemerkung kommentar comentario observaciones commentaire "
        "примечание 备注"
    ),
}

# A row with one of these is probably the header. The words that are taken out also occur in units and in data.
_WEAK_HEADINGS = HEADINGS_BY_ROLE["unit"] | HEADINGS_BY_ROLE["id"] | HEADINGS_BY_ROLE["qualifier"] | {"t", "utc"}
KNOWN_HEADINGS = frozenset().union(*HEADINGS_BY_ROLE.values()) - _WEAK_HEADINGS

TIME_OF_DAY_HEADINGS = _word_set("time hour sampletime uhrzeit zeit stunde hora heure ora время 时间")
# These head the parts of a date that has a column for each, from the year down to the second.
DATE_PART_HEADINGS = (
    _word_set("year yr yyyy yy jahr año ano année anno год 年"),
    _word_set("month mon mo mm monat mes mois mese месяц 月"),
    _word_set("day dy dd tag día jour giorno день 日"),
    _word_set("hour hr hh stunde hora heure ora час 时"),
    _word_set("minute min mi mn minuto минута 分"),
    _word_set("second sec ss sekunde segundo seconde secondo секунда 秒"),
)
# Under a name that spans several columns, this heading is that of the name's own value.
MAIN_VALUE_HEADINGS = HEADINGS_BY_ROLE["value"] | HEADINGS_BY_ROLE["result"] | _word_set("c conc concentration")
RETEST_HEADINGS = _word_set("retest replicate revision version")

# These tell a lab's time columns apart. They are tried in order, because
# "sample reported" is a time reported, and "sampled from" starts a composite.
LAB_TIME_PATTERNS = {
    "reported": _any_of(
        "report approv authori releas result complet entered validat freigabe ergebnis bericht gemeldet inform "
        "résultat rapport risultat результат выдач 报告"
    ),
    "other": _any_of("receiv login logged due eingang recep analy print export"),
    "from": _any_of("from start begin von desde inicio début inizio начал 开始"),
    "sampled": _any_of(
        "sampl collect taken probe entnahme muestr toma prélèv échantillon amostr coleta отбор 取样 采样"
    ),
}
# These head the end of a composite sample, which is its time sampled.
SPAN_END_HEADINGS = _word_set("to end until endtime enddate bis ende hasta fin fim fine конец 结束")

QUALITY_HEADING_PATTERN = _any_of("quality status validity qualität calidad qualité")
GOOD_QUALITY_PATTERN = re.compile("^(good|ok$|valid$|normal$|true$|gut|buen|bon|bom|boa|хорош|好|正常)")

# These are the statuses of lab results. A result that failed its specification is still an approved measurement.
APPROVED = _word_set(
    "approved authorised authorized released validated verified reviewed accepted final complete completed done ok a "
    "reported valid corrected pass passed fail failed inspec outofspec oos freigegeben aprobado validado aprovado "
    "yes true validé approuvé approvato утвержден 已审核"
)
CANCELLED = _word_set(
    "cancelled canceled rejected void voided invalid deleted withdrawn superseded x r storniert abgelehnt ungültig "
    "anulado cancelado rechazado annulé rejeté annullato отменен 已取消 作废"
)
PENDING = _word_set(
    "no false pending preliminary provisional inprogress incomplete unapproved notapproved unauthorised unauthorized "
    "awaitingapproval entered received logged draft open onhold p i u offen vorläufig pendiente pendente enattente"
)
# These judge a result by its level, and so name no sample point.
VERDICTS = _word_set(
    "ok nok good bad pass passed fail failed inspec outofspec onspec offspec oos normal high low yes no true false"
)

# This matches a cell of a row of units. It is for text that has not been normalised.
UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|.{0,6}[%°/³²µ].{0,6}|-|"
    r"[kmM]?(Pa|W|Wh|A|V|g|m|l|L|Hz)|m?bar[ag]?|psi[ag]?|rpm|ppm|deg ?[CF]|pH|[tKCFsh]"
)
