<?xml version="1.0" encoding="UTF-8"?>
<pgmio version="1" kind="bn" name="garden" target="雨" discriminative="true" schema="model.schema.json">
  <description>Every optional key has a value here.
So do &lt;signs&gt; &amp; "quotes".</description>
  <variable name="雨">
    <outcome>no</outcome>
    <outcome>yes</outcome>
  </variable>
  <variable name="heat °C" missing="missing" label="Heat">
    <outcome>..12.5</outcome>
    <outcome>12.5..24</outcome>
    <outcome>24..</outcome>
    <outcome>missing</outcome>
    <outcome-label>cool</outcome-label>
    <outcome-label>mild</outcome-label>
    <outcome-label>hot</outcome-label>
    <outcome-label>not read</outcome-label>
    <cuts>12.5 24</cuts>
    <range>-50 INF</range>
    <position>10 20.5</position>
    <description>At noon</description>
    <meta>{"na": [-99], "unit": "C"}</meta>
  </variable>
  <variable name="dose">
    <outcome>low</outcome>
    <outcome> high </outcome>
    <values>0.5 10</values>
  </variable>
  <variable name="only">
    <outcome>one</outcome>
  </variable>
  <table variable="雨">
    <row><p>0.8 0.2</p></row>
  </table>
  <table variable="heat °C">
    <parent>雨</parent>
    <row count="80"><given>no</given><p>0.1 0.5 0.3 0.1</p></row>
    <row count="20.5"><given>yes</given><p>0.6 0.3 0 0.1</p></row>
  </table>
  <table variable="dose">
    <parent>heat °C</parent>
    <parent>雨</parent>
    <row><given>..12.5</given><given>no</given><p>0.125 0.875</p></row>
    <row><given>..12.5</given><given>yes</given><p>0.25 0.75</p></row>
    <row><given>12.5..24</given><given>no</given><p>0.375 0.625</p></row>
    <row><given>12.5..24</given><given>yes</given><p>0.5 0.5</p></row>
    <row><given>24..</given><given>no</given><p>0.625 0.375</p></row>
    <row><given>24..</given><given>yes</given><p>0.75 0.25</p></row>
    <row><given>missing</given><given>no</given><p>1 0</p></row>
    <row><given>missing</given><given>yes</given><p>1e-12 0.999999999999</p></row>
  </table>
  <table variable="only">
    <row><p>1</p></row>
  </table>
  <eliminate>only</eliminate>
  <eliminate>dose</eliminate>
  <eliminate>heat °C</eliminate>
  <eliminate>雨</eliminate>
  <meta>{"tags": ["a", 1, null, true], "deep": {"x": 0.1}}</meta>
  <provenance>{"pgmio": "0.1.0", "seed": 0}</provenance>
</pgmio>
