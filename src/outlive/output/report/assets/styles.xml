{# The styles of the Word file. Each replaces the default of the same id. Sizes are in half points. #}
{% macro paragraph(id, name, size, before=0, after=120, colour="222222", bold=false, keep=false, base="Normal", font="Arial") %}
<w:style w:type="paragraph" w:styleId="{{ id }}"{% if id == "Normal" %} w:default="1"{% endif %}>
<w:name w:val="{{ name }}"/>
{% if id != "Normal" %}<w:basedOn w:val="{{ base }}"/>{% endif %}
{% if keep %}<w:next w:val="Normal"/>{% endif %}
<w:qFormat/>
{% set extra = caller() if caller is defined else "" %}
<w:pPr>
{% if keep %}<w:keepNext/>{% endif %}
{% if id in shaded %}<w:shd w:val="clear" w:color="auto" w:fill="{{ shaded[id] }}"/>{% endif %}
<w:spacing w:before="{{ before }}" w:after="{{ after }}" w:line="252" w:lineRule="auto"/>
{{ extra }}
</w:pPr>
<w:rPr>
<w:rFonts w:ascii="{{ font }}" w:hAnsi="{{ font }}"/>
{% if bold %}<w:b/>{% endif %}
<w:color w:val="{{ colour }}"/><w:sz w:val="{{ size }}"/><w:lang w:val="en-GB"/>
</w:rPr>
</w:style>
{% endmacro %}
{% set accent, muted = "17456B", "5D6470" %}
{% set shaded = {"Gap": "F3F5F8", "Warning": "FDF1EC", "Code": "F3F5F8"} %}
<w:styles {{ namespace_declaration | safe }}>
{{ paragraph("Normal", "Normal", 19) }}
{{ paragraph("Title", "Title", 40, after=60, colour=accent, bold=true, keep=true) }}
{{ paragraph("Subtitle", "Subtitle", 20, after=200, colour=muted) }}
{% call paragraph("Heading1", "heading 1", 28, before=360, colour=accent, bold=true, keep=true) %}<w:outlineLvl w:val="0"/>{% endcall %}
{% call paragraph("Heading2", "heading 2", 23, before=280, after=80, colour=accent, bold=true, keep=true) %}<w:outlineLvl w:val="1"/>{% endcall %}
{% call paragraph("Heading3", "heading 3", 20, before=220, after=60, colour=accent, bold=true, keep=true) %}<w:outlineLvl w:val="2"/>{% endcall %}
{{ paragraph("Caption", "caption", 18, before=240, after=80, colour=accent, bold=true, keep=true) }}
{{ paragraph("Note", "Note", 16, before=60, after=100, colour=muted) }}
{{ paragraph("Gap", "Gap", 20, before=120) }}
{{ paragraph("Warning", "Warning", 20, before=120, colour="A3320B", bold=true) }}
{{ paragraph("Code", "Code", 17, font="Consolas") }}
{{ paragraph("Legend", "Legend", 15, before=0, after=0, keep=true) }}
{{ paragraph("TableText", "Table Text", 16, before=20, after=20) }}
{% call paragraph("TableNumber", "Table Number", 16, before=20, after=20, base="TableText") %}<w:jc w:val="right"/>{% endcall %}
{% call paragraph("Panel", "Panel", 17, before=40, after=20, bold=true) %}<w:jc w:val="center"/>{% endcall %}
{% call paragraph("Footer", "footer", 16, after=0, colour=muted) %}<w:jc w:val="center"/>{% endcall %}
<w:style w:type="table" w:customStyle="1" w:styleId="ReportTable">
<w:name w:val="Report Table"/>
<w:basedOn w:val="TableNormal"/>
<w:tblPr>
<w:tblBorders>
<w:top w:val="single" w:sz="8" w:color="{{ accent }}"/>
<w:bottom w:val="single" w:sz="8" w:color="{{ accent }}"/>
<w:insideH w:val="single" w:sz="4" w:color="D5D9DF"/>
</w:tblBorders>
<w:tblCellMar><w:left w:w="75" w:type="dxa"/><w:right w:w="75" w:type="dxa"/></w:tblCellMar>
</w:tblPr>
<w:tblStylePr w:type="firstRow">
<w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="F3F5F8"/><w:vAlign w:val="bottom"/></w:tcPr>
</w:tblStylePr>
</w:style>
</w:styles>
