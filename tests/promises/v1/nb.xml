<?xml version="1.0" encoding="UTF-8"?>
<pgmio version="1" kind="nb" name="segments">
  <description>Every optional key has a value here.
So do &lt;signs&gt; &amp; "quotes".</description>
  <variable name="type" latent="true">
    <outcome>a</outcome>
    <outcome>b</outcome>
  </variable>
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
  <table variable="type">
    <row count="100"><p>0.7 0.3</p></row>
  </table>
  <table variable="雨">
    <parent>type</parent>
    <row><given>a</given><p>0.9 0.1</p></row>
    <row><given>b</given><p>0.35 0.65</p></row>
  </table>
  <table variable="heat °C">
    <parent>type</parent>
    <row><given>a</given><p>0.1 0.5 0.3 0.1</p></row>
    <row><given>b</given><p>0.6 0.3 0 0.1</p></row>
  </table>
  <table variable="dose">
    <parent>type</parent>
    <row><given>a</given><p>0.2 0.8</p></row>
    <row><given>b</given><p>0.55 0.45</p></row>
  </table>
  <meta>{"tags": ["a", 1, null, true], "deep": {"x": 0.1}}</meta>
  <provenance>{"pgmio": "0.1.0", "seed": 0}</provenance>
</pgmio>
