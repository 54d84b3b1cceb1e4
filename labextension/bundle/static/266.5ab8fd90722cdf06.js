"use strict";(self.rspackChunkdline_jupyter=self.rspackChunkdline_jupyter||[]).push([[266],{21(e,t,r){var n=r(22),o=r.n(n),a=r(23),i=(r.n(a))()(o());i.push([e.id,`.dline-meter {
  display: flex;
  align-items: center;
  gap: 6px;
  padding: 0 8px;
  border: 0;
  background: none;
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  font-variant-numeric: tabular-nums;
  white-space: nowrap;
  cursor: pointer;
  --dline-meter-color: var(--jp-brand-color1);
}

.dline-meter:empty {
  /* biome-ignore lint/complexity/noImportantStyles: the status bar sets \`display\` on its items */
  display: none !important;
}

.dline-meter:hover {
  background: var(--jp-layout-color2);
}

.dline-meter-low {
  font-weight: 600;
  --dline-meter-color: var(--jp-warn-color0);
}

.dline-meter-bar {
  width: 40px;
  height: 6px;
  border-radius: 3px;
  background: linear-gradient(
    to right,
    var(--dline-meter-color) max(2px, var(--dline-used)),
    color-mix(in srgb, var(--jp-ui-font-color1) 20%, transparent) 0
  );
}

.dline-meter-grid {
  width: min(760px, 80vw);
}

.jp-Dialog-content:has(.dline-meter-grid) {
  max-height: 90vh;
}

.jp-OutputArea .dline-lab-button {
  margin-left: 8px;
  padding: 1px 8px;
  border: 1px solid var(--jp-border-color1);
  border-radius: 6px;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font: 12px / 18px var(--jp-ui-font-family);
  white-space: nowrap;
  cursor: pointer;
}

.jp-OutputArea .dline-lab-button:hover {
  background: var(--jp-layout-color2);
}

.jp-OutputArea .dline-fix {
  display: none;
  margin: 6px 4px;
}

.dline-loaded .jp-OutputArea .dline-fix {
  display: block;
}

/* biome-ignore-start lint/complexity/noImportantStyles: CodeMirror's token styles are generated, and come last */
.cm-line.dline-prose span {
  color: inherit !important;
  font-weight: inherit !important;
  font-style: inherit !important;
}

.cm-line.dline-prose .dline-prose-magic,
.cm-line.dline-prose .dline-prose-mention {
  color: var(--jp-content-link-color) !important;
  font-family: var(--jp-code-font-family);
  font-weight: 600 !important;
}
/* biome-ignore-end lint/complexity/noImportantStyles: as above */

.cm-line.dline-prose {
  font-family: var(--jp-content-font-family);
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}

/* The editor is otherwise as wide as its longest line, and nothing would wrap. */
.cm-content:has(> .dline-prose) {
  flex-shrink: 1;
}

.dline-meter.dline-meter-waiting {
  background: color-mix(in srgb, var(--jp-warn-color1) 35%, transparent);
  color: var(--jp-ui-font-color0);
  font-weight: 600;
}
`,""]),r.d(t,{},{A:i})},23(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var r="",n=void 0!==t[5];return t[4]&&(r+="@supports (".concat(t[4],") {")),t[2]&&(r+="@media ".concat(t[2]," {")),n&&(r+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),r+=e(t),n&&(r+="}"),t[2]&&(r+="}"),t[4]&&(r+="}"),r}).join("")},t.i=function(e,r,n,o,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(n)for(var l=0;l<this.length;l++){var s=this[l][0];null!=s&&(i[s]=!0)}for(var p=0;p<e.length;p++){var c=[].concat(e[p]);n&&i[c[0]]||(void 0!==a&&(void 0===c[5]||(c[1]="@layer".concat(c[5].length>0?" ".concat(c[5]):""," {").concat(c[1],"}")),c[5]=a),r&&(c[2]&&(c[1]="@media ".concat(c[2]," {").concat(c[1],"}")),c[2]=r),o&&(c[4]?(c[1]="@supports (".concat(c[4],") {").concat(c[1],"}"),c[4]=o):c[4]="".concat(o)),t.push(c))}},t}},22(e){e.exports=function(e){return e[1]}},14(e,t,r){r.r(t);var n=r(15),o=r.n(n),a=r(16),i=r.n(a),l=r(17),s=r.n(l),p=r(18),c=r.n(p),d=r(19),u=r.n(d),f=r(20),m=r.n(f),v=r(21),h={};h.styleTagTransform=m(),h.setAttributes=c(),h.insert=s().bind(null,"head"),h.domAPI=i(),h.insertStyleElement=u(),o()(v.A,h);let y=v.A&&v.A.locals?v.A.locals:void 0;r.d(t,{},{default:y})},15(e){var t=[];function r(e){for(var r=-1,n=0;n<t.length;n++)if(t[n].identifier===e){r=n;break}return r}function n(e,n){for(var o={},a=[],i=0;i<e.length;i++){var l=e[i],s=n.base?l[0]+n.base:l[0],p=o[s]||0,c="".concat(s," ").concat(p);o[s]=p+1;var d=r(c),u={css:l[1],media:l[2],sourceMap:l[3],supports:l[4],layer:l[5]};if(-1!==d)t[d].references++,t[d].updater(u);else{var f=function(e,t){var r=t.domAPI(t);return r.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&r.update(e=t):r.remove()}}(u,n);n.byIndex=i,t.splice(i,0,{identifier:c,updater:f,references:1})}a.push(c)}return a}e.exports=function(e,o){var a=n(e=e||[],o=o||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var l=r(a[i]);t[l].references--}for(var s=n(e,o),p=0;p<a.length;p++){var c=r(a[p]);0===t[c].references&&(t[c].updater(),t.splice(c,1))}a=s}}},17(e){var t={};e.exports=function(e,r){var n=function(e){if(void 0===t[e]){var r=document.querySelector(e);if(window.HTMLIFrameElement&&r instanceof window.HTMLIFrameElement)try{r=r.contentDocument.head}catch(e){r=null}t[e]=r}return t[e]}(e);if(!n)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");n.appendChild(r)}},19(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},18(e,t,r){e.exports=function(e){var t=r.nc;t&&e.setAttribute("nonce",t)}},16(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(r){var n,o,a;n="",r.supports&&(n+="@supports (".concat(r.supports,") {")),r.media&&(n+="@media ".concat(r.media," {")),(o=void 0!==r.layer)&&(n+="@layer".concat(r.layer.length>0?" ".concat(r.layer):""," {")),n+=r.css,o&&(n+="}"),r.media&&(n+="}"),r.supports&&(n+="}"),(a=r.sourceMap)&&"u">typeof btoa&&(n+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(n,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},20(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}}}]);