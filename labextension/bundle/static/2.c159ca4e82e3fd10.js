"use strict";(self.rspackChunkdline_jupyter=self.rspackChunkdline_jupyter||[]).push([[2],{21(e,t,n){var r=n(22),o=n.n(r),a=n(23),i=(n.n(a))()(o());i.push([e.id,`.dline-meter {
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

.jp-OutputArea .jp-RenderedText.dline-refusal[data-mime-type] {
  margin-left: 4px;
  padding: 4px 10px;
  border-left: 3px solid var(--jp-border-color1);
  background: none;
}

.jp-OutputArea .jp-RenderedText.dline-refusal pre {
  font: 13px / 1.5 var(--jp-content-font-family);
  word-break: normal;
}

.jp-OutputArea .dline-lab-button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
}

.jp-OutputArea .dline-fix {
  display: none;
  margin: 6px 4px;
}

.jp-OutputArea .dline-undo {
  display: none;
  margin: 0;
}

.dline-loaded .jp-OutputArea .dline-undo {
  display: block;
}

.dline-loaded .dline-changes code:has(+ .dline-undo) {
  display: none;
}

/* A turn that changed nothing offers it only to those who look for it. */
.jp-OutputArea .dline-footer > .dline-undo {
  margin: -2px 0 -2px auto;
  opacity: 0;
}

.jp-OutputArea .dline-footer:is(:hover, :focus-within) > .dline-undo {
  opacity: 1;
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
`,""]),n.d(t,{},{A:i})},23(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var n="",r=void 0!==t[5];return t[4]&&(n+="@supports (".concat(t[4],") {")),t[2]&&(n+="@media ".concat(t[2]," {")),r&&(n+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),n+=e(t),r&&(n+="}"),t[2]&&(n+="}"),t[4]&&(n+="}"),n}).join("")},t.i=function(e,n,r,o,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(r)for(var l=0;l<this.length;l++){var p=this[l][0];null!=p&&(i[p]=!0)}for(var s=0;s<e.length;s++){var d=[].concat(e[s]);r&&i[d[0]]||(void 0!==a&&(void 0===d[5]||(d[1]="@layer".concat(d[5].length>0?" ".concat(d[5]):""," {").concat(d[1],"}")),d[5]=a),n&&(d[2]&&(d[1]="@media ".concat(d[2]," {").concat(d[1],"}")),d[2]=n),o&&(d[4]?(d[1]="@supports (".concat(d[4],") {").concat(d[1],"}"),d[4]=o):d[4]="".concat(o)),t.push(d))}},t}},22(e){e.exports=function(e){return e[1]}},14(e,t,n){n.r(t);var r=n(15),o=n.n(r),a=n(16),i=n.n(a),l=n(17),p=n.n(l),s=n(18),d=n.n(s),c=n(19),u=n.n(c),f=n(20),m=n.n(f),v=n(21),h={};h.styleTagTransform=m(),h.setAttributes=d(),h.insert=p().bind(null,"head"),h.domAPI=i(),h.insertStyleElement=u(),o()(v.A,h);let y=v.A&&v.A.locals?v.A.locals:void 0;n.d(t,{},{default:y})},15(e){var t=[];function n(e){for(var n=-1,r=0;r<t.length;r++)if(t[r].identifier===e){n=r;break}return n}function r(e,r){for(var o={},a=[],i=0;i<e.length;i++){var l=e[i],p=r.base?l[0]+r.base:l[0],s=o[p]||0,d="".concat(p," ").concat(s);o[p]=s+1;var c=n(d),u={css:l[1],media:l[2],sourceMap:l[3],supports:l[4],layer:l[5]};if(-1!==c)t[c].references++,t[c].updater(u);else{var f=function(e,t){var n=t.domAPI(t);return n.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&n.update(e=t):n.remove()}}(u,r);r.byIndex=i,t.splice(i,0,{identifier:d,updater:f,references:1})}a.push(d)}return a}e.exports=function(e,o){var a=r(e=e||[],o=o||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var l=n(a[i]);t[l].references--}for(var p=r(e,o),s=0;s<a.length;s++){var d=n(a[s]);0===t[d].references&&(t[d].updater(),t.splice(d,1))}a=p}}},17(e){var t={};e.exports=function(e,n){var r=function(e){if(void 0===t[e]){var n=document.querySelector(e);if(window.HTMLIFrameElement&&n instanceof window.HTMLIFrameElement)try{n=n.contentDocument.head}catch(e){n=null}t[e]=n}return t[e]}(e);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(n)}},19(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},18(e,t,n){e.exports=function(e){var t=n.nc;t&&e.setAttribute("nonce",t)}},16(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(n){var r,o,a;r="",n.supports&&(r+="@supports (".concat(n.supports,") {")),n.media&&(r+="@media ".concat(n.media," {")),(o=void 0!==n.layer)&&(r+="@layer".concat(n.layer.length>0?" ".concat(n.layer):""," {")),r+=n.css,o&&(r+="}"),n.media&&(r+="}"),n.supports&&(r+="}"),(a=n.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(r,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},20(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}}}]);