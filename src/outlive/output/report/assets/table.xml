{# A Word table. The styles that it names are set up in word.py. #}
{% macro cell(text, number, width, keep, detail="", bold=false, flagged=false, shaded=false) %}
<w:tc>
<w:tcPr><w:tcW w:w="{{ width }}" w:type="dxa"/>{% if shaded %}<w:shd w:val="clear" w:color="auto" w:fill="F3F5F8"/>{% endif %}</w:tcPr>
<w:p>
<w:pPr><w:pStyle w:val="{{ 'TableNumber' if number else 'TableText' }}"/>{% if keep %}<w:keepNext/>{% endif %}</w:pPr>
<w:r>
<w:rPr>{% if bold %}<w:b/>{% endif %}{% if flagged %}<w:color w:val="A3320B"/>{% endif %}</w:rPr>
<w:t xml:space="preserve">{{ text }}</w:t>
</w:r>
{% if detail %}
<w:r><w:rPr><w:color w:val="5D6470"/><w:sz w:val="14"/></w:rPr><w:br/><w:t>{{ detail }}</w:t></w:r>
{% endif %}
</w:p>
</w:tc>
{% endmacro %}
{% set numeric = table.numeric %}
<w:tbl {{ namespace_declaration | safe }}>
<w:tblPr>
<w:tblStyle w:val="ReportTable"/>
<w:tblW w:w="{{ widths | sum }}" w:type="dxa"/>
<w:tblLayout w:type="fixed"/>
<w:tblLook w:val="0020" w:firstRow="1"/>
<w:tblCaption w:val="{{ table.caption }}"/>
</w:tblPr>
<w:tblGrid>{% for width in widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>
<w:tr>
<w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>
{% for heading in table.headings %}
{{ cell(heading, numeric[loop.index0], widths[loop.index0], true, bold=true) }}
{% endfor %}
</w:tr>
{% for row in table.rows %}
{# A short table stays whole. A long one leaves no row alone on a page. #}
{% set keep = table.note if loop.last else loop.length <= 12 or loop.index < 3 or loop.revindex <= 3 %}
<w:tr>
<w:trPr><w:cantSplit/></w:trPr>
{% for each in row.cells %}
{{ cell(each.text, numeric[loop.index0], widths[loop.index0], keep, each.detail, row.strong, each.flagged, row.fixed) }}
{% endfor %}
</w:tr>
{% endfor %}
</w:tbl>
