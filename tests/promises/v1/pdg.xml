<?xml version="1.0" encoding="UTF-8"?>
<pgmio version="1" kind="pdg" name="graph" target="dose">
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
  <variable name="apart">
    <outcome>0</outcome>
    <outcome>1</outcome>
  </variable>
  <variable name="twig">
    <outcome>x</outcome>
    <outcome>y</outcome>
  </variable>
  <branch variable="雨">
    <node><p>0.8 0.2</p><next variable="heat °C">0 1</next><next variable="twig">1 0</next></node>
  </branch>
  <branch variable="heat °C" parent="雨">
    <node><p>0.1 0.5 0.3 0.1</p><next variable="dose">0 1 2 0</next></node>
    <node><p>0.6 0.3 0 0.1</p><next variable="dose">2 2 0 1</next></node>
  </branch>
  <branch variable="dose" parent="heat °C">
    <node><p>0.2 0.8</p></node>
    <node><p>0.55 0.45</p></node>
    <node><p>1 0</p></node>
  </branch>
  <branch variable="apart">
    <node><p>0.25 0.75</p></node>
  </branch>
  <branch variable="twig" parent="雨">
    <node><p>0.3 0.7</p></node>
    <node><p>0.6 0.4</p></node>
  </branch>
  <meta>{"tags": ["a", 1, null, true], "deep": {"x": 0.1}}</meta>
  <provenance>{"pgmio": "0.1.0", "seed": 0}</provenance>
</pgmio>
